/* What the sensor itself does, seen through NVML alone. */
#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/number.h"
#include "check.h"

static double read_field(const struct check *check, unsigned id, unsigned scope)
{
    struct jk_nvml_field field = { .id = id, .scope = scope, .status = JK_NVML_UNSUPPORTED };

    if (JK_NVML_CALL(check->nvml.fields, check->gpu, 1, &field) || field.status)
        return NAN;
    return jk_nvml_number(field.type, field.value) / 1e3;
}

static double read_instant_w(const struct check *check)
{
    return read_field(check, JK_NVML_POWER_INSTANT, JK_NVML_SCOPE_GPU);
}

static double read_average_w(const struct check *check)
{
    return read_field(check, JK_NVML_POWER_AVERAGE, JK_NVML_SCOPE_GPU);
}

static double read_module_w(const struct check *check)
{
    return read_field(check, JK_NVML_POWER_INSTANT, JK_NVML_SCOPE_MODULE);
}

static double read_energy_field_j(const struct check *check)
{
    return read_field(check, JK_NVML_ENERGY, JK_NVML_SCOPE_GPU);
}

double read_counter_j(const struct check *check)
{
    unsigned long long energy_mj = 0;

    return JK_NVML_CALL(check->nvml.energy_mj, check->gpu, &energy_mj) ? NAN
                                                                       : (double)energy_mj / 1e3;
}

static double read_usage_w(const struct check *check)
{
    unsigned power_mw = 0;

    return JK_NVML_CALL(check->nvml.power_mw, check->gpu, &power_mw) ? NAN : power_mw / 1e3;
}

static double read_limit_w(const struct check *check)
{
    unsigned limit_mw = 0;

    return JK_NVML_CALL(check->nvml.limit_mw, check->gpu, &limit_mw) ? NAN : limit_mw / 1e3;
}

static double read_utilization(const struct check *check)
{
    struct jk_nvml_utilization rates = { 0 };

    return JK_NVML_CALL(check->nvml.utilization, check->gpu, &rates) ? NAN : (double)rates.gpu_pct;
}

static double read_memory(const struct check *check)
{
    struct jk_nvml_memory memory = { 0 };

    return JK_NVML_CALL(check->nvml.memory, check->gpu, &memory) ? NAN
                                                                 : (double)(memory.used >> 20);
}

static double read_clock(const struct check *check)
{
    unsigned mhz = 0;

    return JK_NVML_CALL(check->nvml.clock_mhz, check->gpu, JK_NVML_CLOCK_SM, &mhz) ? NAN
                                                                                   : (double)mhz;
}

static double read_temperature(const struct check *check)
{
    unsigned celsius = 0;

    if (JK_NVML_CALL(check->nvml.temperature_c, check->gpu, JK_NVML_TEMPERATURE_GPU, &celsius))
        return NAN;
    return celsius;
}

static double read_throttle_reasons(const struct check *check)
{
    unsigned long long reasons = 0;

    return JK_NVML_CALL(check->nvml.throttle_reasons, check->gpu, &reasons) ? NAN : (double)reasons;
}

static double read_process_count(const struct check *check)
{
    struct jk_nvml_process processes[256];
    unsigned count = JK_COUNT(processes) / 2;

    return JK_NVML_CALL(check->nvml.processes, check->gpu, &count, processes) ? NAN : (double)count;
}

static const struct probe {
    const char *name;
    double (*read)(const struct check *check);
} probes[] = {
    { "instant power (field 186)", read_instant_w },
    { "average power (field 185)", read_average_w },
    { "module power (field 186, scope 1)", read_module_w },
    { "energy (field 83)", read_energy_field_j },
    { "GetTotalEnergyConsumption", read_counter_j },
    { "GetPowerUsage", read_usage_w },
    { "GetEnforcedPowerLimit", read_limit_w },
    { "GetUtilizationRates", read_utilization },
    { "GetMemoryInfo", read_memory },
    { "GetClockInfo", read_clock },
    { "GetTemperature", read_temperature },
    { "GetCurrentClocksEventReasons", read_throttle_reasons },
    { "GetComputeRunningProcesses", read_process_count },
};

void check_latencies(const struct check *check)
{
    double took_us[50];

    printf("\nLatency of each call\n  %-36s %12s %12s %16s\n", "", "median", "longest", "value");
    for (const struct probe *probe = probes; probe < probes + JK_COUNT(probes); probe++) {
        int64_t end_ns = jk_monotonic_ns() + JK_SECOND;
        size_t count = 0;
        double value;

        do {
            int64_t start_ns = jk_monotonic_ns();

            value = probe->read(check);
            took_us[count++] = (double)(jk_monotonic_ns() - start_ns) / 1e3;
        } while (count < JK_COUNT(took_us) && jk_monotonic_ns() < end_ns);

        double median_us = jk_median(took_us, count);

        if (isnan(value))
            printf("  %-36s not supported\n", probe->name);
        else
            printf("  %-36s %9.1f us %9.1f us %16.3f\n", probe->name, median_us, took_us[count - 1],
                   value);
    }
}

/* The median time between changes in milliseconds, or NaN; one probe at a time, so that a slow
 * call does not hide a fast sensor. */
static double update_period_ms(const struct check *check, const struct probe *probe, size_t *zeros)
{
    int64_t now_ns = jk_monotonic_ns(), end_ns = now_ns + check->stretch_ns / 4, changed_ns = 0;
    double periods_ms[1024], previous = probe->read(check);
    size_t count = 0;

    while (!isnan(previous) && now_ns < end_ns && count < JK_COUNT(periods_ms)) {
        jk_sleep_until(now_ns + 2 * JK_MILLISECOND);
        now_ns = jk_monotonic_ns();

        double value = probe->read(check);

        *zeros += isnan(value) || (value == 0 && probe->read == read_instant_w);
        if (isnan(value) || value == previous)
            continue;
        if (changed_ns)
            periods_ms[count++] = (double)(now_ns - changed_ns) / 1e6;
        changed_ns = now_ns;
        previous = value;
    }
    return jk_median(periods_ms, count);
}

void check_updates(const struct check *check)
{
    printf("\nHow often each reading changes, polled every 2 ms\n");
    for (const struct probe *probe = probes; probe < probes + JK_COUNT(probes); probe++) {
        size_t failures = 0;

        if (isnan(probe->read(check)))
            continue;

        double period_ms = update_period_ms(check, probe, &failures);

        if (isnan(period_ms))
            printf("  %-36s did not change twice", probe->name);
        else
            printf("  %-36s every %.0f ms", probe->name, period_ms);
        printf(failures ? "; %zu polls failed or gave 0\n" : "\n", failures);
    }
}

static double read_best_power_w(const struct check *check)
{
    double power_w = read_instant_w(check);

    return isnan(power_w) ? read_usage_w(check) : power_w;
}

void check_witnesses(struct check *check)
{
    printf("\nCounter against integrated power\n");
    for (int rate_hz = 1; rate_hz <= 100; rate_hz *= 10) {
        double start_j = read_counter_j(check), previous_w = read_best_power_w(check),
               integrated_j = 0;
        int64_t start_ns = jk_monotonic_ns(), previous_ns = start_ns;

        for (int64_t due_ns = start_ns; previous_ns < start_ns + check->stretch_ns;) {
            jk_sleep_until(due_ns += JK_SECOND / rate_hz);

            double power_w = read_best_power_w(check);
            int64_t now_ns = jk_monotonic_ns();

            power_w = isnan(power_w) ? previous_w : power_w;
            integrated_j += (previous_w + power_w) / 2 * jk_seconds(now_ns - previous_ns);
            previous_w = power_w;
            previous_ns = now_ns;
        }

        double counter_j = read_counter_j(check) - start_j;

        if (isnan(counter_j))
            printf("  %3d Hz: no counter; integrated %.1f J\n", rate_hz, integrated_j);
        else
            printf("  %3d Hz: counter %.1f J, integrated %.1f J (%+.2f%%)\n", rate_hz, counter_j,
                   integrated_j, (integrated_j / counter_j - 1) * 100);
        if (isnan(integrated_j)) {
            printf("  FAILED: the card gives no power readings\n");
            check->failures++;
        }
    }
}

void check_sample_buffer(const struct check *check)
{
    struct jk_nvml_sample samples[1024];
    unsigned count = JK_COUNT(samples), changes = 0;
    size_t failures = 0;
    int type = 0;

    printf("\nnvmlDeviceGetSamples\n");
    if (JK_NVML_CALL(check->nvml.samples, check->gpu, JK_NVML_POWER_SAMPLES, 0, &type, &count,
                     samples) ||
        count < 2 || count > JK_COUNT(samples)) {
        printf("  not supported\n");
        return;
    }
    for (unsigned i = 1; i < count; i++)
        changes +=
            jk_nvml_number(type, samples[i].value) != jk_nvml_number(type, samples[i - 1].value);

    double span_ms = (double)(samples[count - 1].time_us - samples[0].time_us) / 1e3;
    double polled_ms = update_period_ms(check, &probes[0], &failures);

    printf("  %u samples, %.0f ms apart; %u differ from the one before\n", count,
           span_ms / (count - 1), changes);
    if (!changes || isnan(polled_ms))
        printf("  the power was too steady to tell whether it is finer than polling\n");
    else
        printf("  a new value every %.0f ms, against %.0f ms by polling: %s\n", span_ms / changes,
               polled_ms,
               span_ms / changes < 0.7 * polled_ms ? "finer than polling"
                                                   : "no finer than polling");
}
