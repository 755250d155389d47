/* AMD GPUs and APUs: power from hwmon, and energy from the gpu_metrics table. */
#include <math.h>

#include "base/memory.h"
#include "sensors/drm.h"

struct amd {
    struct jk_path device, hwmon;
};

struct metrics {
    bool is_apu;
    double power_w;
    double counter_j;
};

/* Offsets in the kernel's struct gpu_metrics_v1_N, by N. Version 1.0's are not aligned, and 1.9
 * has no fixed ones; those, and the APUs' versions 2 and 3, are left to hwmon. */
static const struct {
    unsigned char power, energy;
} layouts[] = { [1] = { 22, 24 }, [2] = { 22, 24 }, [3] = { 22, 24 }, [4] = { 10, 24 },
                [5] = { 10, 88 }, [6] = { 10, 16 }, [7] = { 10, 24 }, [8] = { 10, 24 } };

static struct metrics read_metrics(const char *device_folder)
{
    struct metrics metrics = { false, NAN, NAN };
    unsigned char table[96];
    int64_t size = jk_sysfs_bytes(device_folder, "gpu_metrics", table, sizeof(table));
    uint16_t watts;
    uint64_t energy;

    if (size < 4)
        return metrics;

    unsigned format = table[2], content = table[3];

    metrics.is_apu = format >= 2;
    if (format != 1 || !content || content >= JK_COUNT(layouts) ||
        size < layouts[content].energy + (int64_t)sizeof(energy))
        return metrics;
    memcpy(&watts, table + layouts[content].power, sizeof(watts));
    memcpy(&energy, table + layouts[content].energy, sizeof(energy));
    /* All ones means not supported, and some Radeons leave the counter at 0. */
    if (watts && watts != UINT16_MAX)
        metrics.power_w = watts;
    if (energy && energy != UINT64_MAX)
        metrics.counter_j = ldexp((double)energy, -16);
    return metrics;
}

static int amd_read(void *state, struct jk_reading *reading, struct jk_error *err)
{
    const struct amd *amd = state;

    if (jk_card_check_awake(amd->device.text, err) < 0)
        return -1;

    struct metrics metrics = read_metrics(amd->device.text);
    /* The average first: it misses less between polls than the instant does. */
    double power_uw = jk_sysfs_number(amd->hwmon.text, "power1_average");

    if (!(power_uw > 0))
        power_uw = jk_sysfs_number(amd->hwmon.text, "power1_input");
    reading->power_w = power_uw > 0 ? power_uw / 1e6 : metrics.power_w;
    reading->counter_j = metrics.counter_j;
    if (isnan(reading->power_w) && isnan(reading->counter_j))
        return jk_sysfs_failed("power1_average and power1_input", err);
    return 0;
}

static void amd_details(void *state, struct jk_reading *reading)
{
    const struct amd *amd = state;

    reading->utilization_pct = jk_sysfs_number(amd->device.text, "gpu_busy_percent");
    reading->memory_mib = jk_sysfs_number(amd->device.text, "mem_info_vram_used") / 0x1p20;
    reading->core_mhz = jk_sysfs_number(amd->hwmon.text, "freq1_input") / 1e6;
    reading->mem_mhz = jk_sysfs_number(amd->hwmon.text, "freq2_input") / 1e6;
    reading->temperature_c = jk_sysfs_number(amd->hwmon.text, "temp1_input") / 1e3;
    if (isnan(reading->temperature_c))
        reading->temperature_c = jk_sysfs_number(amd->hwmon.text, "temp2_input") / 1e3;
    reading->limit_w = jk_sysfs_number(amd->hwmon.text, "power1_cap") / 1e6;
}

static bool is_apu(const struct jk_card *card)
{
    static const char mi300a[] = "1002:74A0";

    return !strcmp(card->pci_id, mi300a) || read_metrics(card->device.text).is_apu ||
           !strcmp(jk_sysfs_text(card->hwmon.text, "power1_label").text, "slowPPT") ||
           !strcmp(jk_sysfs_text(card->hwmon.text, "in1_label").text, "vddnb");
}

static bool is_mi250(const struct jk_card *card)
{
    return jk_span_among(jk_span_of(card->pci_id), "1002:7408 1002:740C");
}

/* ROCm numbers GPUs in the order of the kernel's compute topology, which need not be PCI's. */
static void name_unit(struct jk_gpu_unit *unit, const struct jk_card *card, const char *sysfs_root)
{
    struct jk_path nodes = jk_path_of("%s/class/kfd/kfd/topology/nodes", sysfs_root);
    struct jk_path wanted = jk_path_of("drm_render_minor %d\n", card->render_minor);
    struct jk_path unique_id = jk_sysfs_text(card->device.text, "unique_id");
    struct jk_listing listing = jk_sysfs_list(nodes.text);

    if (unique_id.text[0])
        JK_FORMAT(unit->uuid, "GPU-%s", unique_id.text);
    for (size_t i = 0; i < listing.count; i++) {
        struct jk_path node = jk_path_of("%s/%s", nodes.text, listing.names[i]);
        char properties[4096] = "";

        jk_sysfs_bytes(node.text, "properties", properties, sizeof(properties) - 1);
        if (strstr(properties, wanted.text))
            JK_FORMAT(unit->order, "%8s", listing.names[i]);
    }
    jk_listing_close(&listing);
}

/* The first die of an MI250 reports for both, so the second is half of that sensor. */
static void add_second_die(struct jk_sensor *first, const struct jk_card *card,
                           const char *sysfs_root)
{
    struct jk_gpu_unit *unit = jk_sensor_add_unit(first, JK_AMD);

    JK_COPY(unit->order, card->pci_bus_id);
    unit->denied = card->denied;
    unit->share = first->units[0].share = 0.5;
    name_unit(unit, card, sysfs_root);
}

static struct jk_sensor *add_card(struct jk_search *search, const struct jk_card *card,
                                  size_t index)
{
    bool apu = is_apu(card);
    struct jk_sensor *sensor =
        jk_search_add(search, apu ? JK_MODULE : JK_GPU, sizeof(struct amd), "amdgpu%zu", index);

    if (!sensor)
        return NULL;
    *(struct amd *)sensor->state = (struct amd){ card->device, card->hwmon };
    name_unit(jk_card_describe(card, search->sysfs_root, JK_AMD, sensor), card, search->sysfs_root);
    JK_COPY(sensor->device.uuid, sensor->units[0].uuid);
    sensor->device.has_power = true;
    sensor->device.accuracy = 0.05;
    sensor->limit_w = jk_sysfs_number(card->hwmon.text, "power1_cap") / 1e6;
    sensor->memory_total_mib = jk_sysfs_number(card->device.text, "mem_info_vram_total") / 0x1p20;
    if (sensor->limit_w > 0)
        sensor->device.ceiling_w =
            fmax(sensor->limit_w, jk_sysfs_number(card->hwmon.text, "power1_cap_max") / 1e6);
    if (apu)
        sensor->caveat = "an APU's sensor includes the CPU";
    return sensor;
}

static void amd_find(struct jk_search *search)
{
    struct jk_sensor *first_die = NULL;
    size_t count;
    struct jk_card *cards = jk_cards_find(search->sysfs_root, "0x1002", &count);

    if (!count)
        jk_search_absent(search, "no AMD GPU under /sys/class/drm",
                         "if there is one, load the amdgpu driver");
    for (size_t i = 0; i < count; i++) {
        struct amd amd = { cards[i].device, cards[i].hwmon };
        struct jk_reading reading = jk_reading_none();
        struct jk_error err;
        bool readable = amd_read(&amd, &reading, &err) == 0;

        if (!readable && first_die && is_mi250(&cards[i])) {
            add_second_die(first_die, &cards[i], search->sysfs_root);
            first_die = NULL;
            continue;
        }
        if (!readable)
            jk_search_unreadable(search,
                                 "check that amdgpu drives it, and that it is not a virtual "
                                 "function, which has no sensors",
                                 "amdgpu%zu gives no power reading (%s)", i, err.message);

        struct jk_sensor *sensor = add_card(search, &cards[i], i);

        first_die = readable && is_mi250(&cards[i]) ? sensor : NULL;
    }
    free(cards);
}

const struct jk_sensor_ops jk_sensor_amd = {
    .name = "amd",
    .find = amd_find,
    .read = amd_read,
    .details = amd_details,
};
