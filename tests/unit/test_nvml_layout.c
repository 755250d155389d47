/* Our declarations of NVML against NVIDIA's own header. */
#include <nvml.h>

#include "sensors/nvml.h"
#include "support.h"

#define SAME_MEMBER(ours, member, theirs, their_member)                                            \
    assert_int_equal(offsetof(struct ours, member), offsetof(theirs, their_member));               \
    assert_int_equal(sizeof(((struct ours *)0)->member), sizeof(((theirs *)0)->their_member))

TEST(structs_have_the_same_size)
{
    assert_int_equal(sizeof(struct jk_nvml_field), sizeof(nvmlFieldValue_t));
    assert_int_equal(sizeof(struct jk_nvml_sample), sizeof(nvmlSample_t));
    assert_int_equal(sizeof(struct jk_nvml_utilization), sizeof(nvmlUtilization_t));
    assert_int_equal(sizeof(struct jk_nvml_memory), sizeof(nvmlMemory_t));
    assert_int_equal(sizeof(struct jk_nvml_pci), sizeof(nvmlPciInfo_t));
    assert_int_equal(sizeof(struct jk_nvml_process), sizeof(nvmlProcessInfo_v2_t));
    assert_int_equal(sizeof(struct jk_nvml_process_use), sizeof(nvmlProcessUtilizationSample_t));
    assert_int_equal(sizeof(struct jk_nvml_attributes), sizeof(nvmlDeviceAttributes_t));
}

TEST(members_lie_in_the_same_places)
{
    SAME_MEMBER(jk_nvml_field, id, nvmlFieldValue_t, fieldId);
    SAME_MEMBER(jk_nvml_field, scope, nvmlFieldValue_t, scopeId);
    SAME_MEMBER(jk_nvml_field, type, nvmlFieldValue_t, valueType);
    SAME_MEMBER(jk_nvml_field, status, nvmlFieldValue_t, nvmlReturn);
    SAME_MEMBER(jk_nvml_field, value, nvmlFieldValue_t, value);
    SAME_MEMBER(jk_nvml_sample, time_us, nvmlSample_t, timeStamp);
    SAME_MEMBER(jk_nvml_sample, value, nvmlSample_t, sampleValue);
    SAME_MEMBER(jk_nvml_utilization, gpu_pct, nvmlUtilization_t, gpu);
    SAME_MEMBER(jk_nvml_memory, total, nvmlMemory_t, total);
    SAME_MEMBER(jk_nvml_memory, used, nvmlMemory_t, used);
    SAME_MEMBER(jk_nvml_pci, domain, nvmlPciInfo_t, domain);
    SAME_MEMBER(jk_nvml_pci, bus, nvmlPciInfo_t, bus);
    SAME_MEMBER(jk_nvml_pci, device, nvmlPciInfo_t, device);
    SAME_MEMBER(jk_nvml_process, pid, nvmlProcessInfo_v2_t, pid);
    SAME_MEMBER(jk_nvml_process_use, pid, nvmlProcessUtilizationSample_t, pid);
    SAME_MEMBER(jk_nvml_process_use, time_us, nvmlProcessUtilizationSample_t, timeStamp);
    SAME_MEMBER(jk_nvml_process_use, sm_pct, nvmlProcessUtilizationSample_t, smUtil);
    SAME_MEMBER(jk_nvml_attributes, compute_slices, nvmlDeviceAttributes_t,
                computeInstanceSliceCount);
}

TEST(constants_have_the_same_values)
{
    const int pairs[][2] = {
        { JK_NVML_OK, NVML_SUCCESS },
        { JK_NVML_UNSUPPORTED, NVML_ERROR_NOT_SUPPORTED },
        { JK_NVML_NO_PERMISSION, NVML_ERROR_NO_PERMISSION },
        { JK_NVML_NOT_FOUND, NVML_ERROR_NOT_FOUND },
        { JK_NVML_NO_DRIVER, NVML_ERROR_DRIVER_NOT_LOADED },
        { JK_NVML_GPU_LOST, NVML_ERROR_GPU_IS_LOST },
        { JK_NVML_BLOCKED, NVML_ERROR_OPERATING_SYSTEM },
        { JK_NVML_VERSION_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH },
        { JK_NVML_UNKNOWN, NVML_ERROR_UNKNOWN },
        { JK_NVML_ENERGY, NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION },
        { JK_NVML_POWER_AVERAGE, NVML_FI_DEV_POWER_AVERAGE },
        { JK_NVML_POWER_INSTANT, NVML_FI_DEV_POWER_INSTANT },
        { JK_NVML_SCOPE_GPU, NVML_POWER_SCOPE_GPU },
        { JK_NVML_SCOPE_MODULE, NVML_POWER_SCOPE_MODULE },
        { JK_NVML_CLOCK_SM, NVML_CLOCK_SM },
        { JK_NVML_CLOCK_MEMORY, NVML_CLOCK_MEM },
        { JK_NVML_TEMPERATURE_GPU, NVML_TEMPERATURE_GPU },
        { JK_NVML_POWER_SAMPLES, NVML_TOTAL_POWER_SAMPLES },
        { JK_NVML_MIG_ENABLED, NVML_DEVICE_MIG_ENABLE },
        { JK_NVML_DOUBLE, NVML_VALUE_TYPE_DOUBLE },
        { JK_NVML_UINT, NVML_VALUE_TYPE_UNSIGNED_INT },
        { JK_NVML_ULONG, NVML_VALUE_TYPE_UNSIGNED_LONG },
        { JK_NVML_ULONG_LONG, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG },
        { JK_NVML_LONG_LONG, NVML_VALUE_TYPE_SIGNED_LONG_LONG },
        { JK_NVML_INT, NVML_VALUE_TYPE_SIGNED_INT },
        { JK_NVML_USHORT, NVML_VALUE_TYPE_UNSIGNED_SHORT },
    };

    for (size_t i = 0; i < JK_COUNT(pairs); i++)
        assert_int_equal(pairs[i][0], pairs[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(structs_have_the_same_size),
        cmocka_unit_test(members_lie_in_the_same_places),
        cmocka_unit_test(constants_have_the_same_values),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
