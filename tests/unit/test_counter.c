/* Which witness is believed, on a 400 W device that is read ten times a second for 5 s. */
#include "support.h"
#include "trace/usage.h"

enum { SAMPLES = 51 };

struct series {
    struct jk_device device;
    int64_t time_ns[SAMPLES];
    double power_w[SAMPLES], counter_j[SAMPLES];
};

static struct series steady(int64_t step_ns)
{
    struct series series;

    jk_device_init(&series.device, "gpu0", JK_GPU);
    series.device.has_power = series.device.live = true;
    series.device.ceiling_w = 700;
    for (int i = 0; i < SAMPLES; i++) {
        series.time_ns[i] = i * step_ns;
        series.power_w[i] = 400;
        series.counter_j[i] = 1e6 + 400 * jk_seconds(series.time_ns[i]);
    }
    return series;
}

static struct series offset_between(int from, int to, double offset_j)
{
    struct series series = steady(JK_SECOND / 10);

    for (int i = from; i < to; i++)
        series.counter_j[i] += offset_j;
    return series;
}

static struct series scaled_between(int64_t step_ns, int from, int to, double scale)
{
    struct series series = steady(step_ns);

    for (int i = from; i < SAMPLES; i++)
        series.counter_j[i] -= (1 - scale) * 400 * jk_seconds((JK_MIN(i, to) - from) * step_ns);
    return series;
}

static struct jk_usage usage_of(struct series series)
{
    struct jk_tally_plan plan = { 60 * JK_MINUTE, !series.device.has_power };
    struct jk_block block = { 0, SAMPLES, series.time_ns, series.power_w, series.counter_j, true };
    struct jk_tally tally;

    jk_tally_init(&tally, &series.device, plan, JK_EARLIEST, JK_LATEST, NULL);
    jk_tally_add(&tally, &block);
    return jk_usage_of(&series.device, &tally, 0, series.time_ns[SAMPLES - 1]);
}

static void expect(struct series series, double energy_j, enum jk_method method, unsigned doubts)
{
    struct jk_usage usage = usage_of(series);

    assert_near(usage.energy_j, energy_j, 1e-6);
    assert_int_equal(usage.methods, JK_BIT(method));
    assert_int_equal(usage.doubts, doubts);
}

TEST(a_counter_within_five_percent_is_used)
{
    expect(scaled_between(JK_SECOND / 10, 0, SAMPLES, 1.04), 2080, JK_COUNTER, 0);
}

TEST(a_restart_is_bridged)
{
    expect(offset_between(20, SAMPLES, -1e6), 2000, JK_COUNTER, JK_BIT(JK_DOUBT_WENT_BACK));
}

TEST(the_way_back_from_a_dip_is_no_energy)
{
    expect(offset_between(20, 21, -90), 2000, JK_COUNTER, JK_BIT(JK_DOUBT_WENT_BACK));
    expect(offset_between(20, 30, -5e5), 2000, JK_COUNTER, JK_BIT(JK_DOUBT_WENT_BACK));
}

TEST(a_jump_or_a_spike_is_bridged)
{
    expect(offset_between(20, SAMPLES, 200), 2000, JK_COUNTER, JK_BIT(JK_DOUBT_JUMPED));
    expect(offset_between(20, 22, 1e12), 2000, JK_COUNTER, JK_BIT(JK_DOUBT_JUMPED));
}

TEST(a_stall_is_bridged_in_the_middle_and_at_the_end)
{
    expect(scaled_between(JK_SECOND / 10, 10, 25, 0), 2000, JK_COUNTER, JK_BIT(JK_DOUBT_STALLED));
    expect(scaled_between(JK_SECOND / 10, 40, SAMPLES, 0), 2000, JK_COUNTER,
           JK_BIT(JK_DOUBT_STALLED));
}

TEST(a_frozen_counter_is_shown_but_not_used)
{
    struct series series = scaled_between(JK_SECOND / 10, 0, SAMPLES, 0);

    expect(series, 2000, JK_INTEGRATED, JK_BIT(JK_DOUBT_FROZEN));
    assert_near(usage_of(series).counter_j, 0, 1e-9);
}

TEST(a_slow_counter_yields_to_dense_readings_only)
{
    expect(scaled_between(JK_SECOND / 10, 0, SAMPLES, 0.57), 2000, JK_INTEGRATED,
           JK_BIT(JK_DOUBT_COUNTER_DISBELIEVED));
    expect(scaled_between(JK_MINUTE, 0, SAMPLES, 0.57), 0.57 * 400 * 3000, JK_COUNTER,
           JK_BIT(JK_DOUBT_READINGS_SPARSE));
    expect(scaled_between(JK_MINUTE, 0, SAMPLES, 0.01), 400 * 3000, JK_INTEGRATED,
           JK_BIT(JK_DOUBT_COUNTER_DISBELIEVED));
}

TEST(a_stepped_counter_raises_no_doubt_and_no_false_peak)
{
    struct series series = steady(JK_SECOND / 10);

    for (int i = 1; i < SAMPLES - 1; i += 2)
        series.counter_j[i] = series.counter_j[i - 1];
    expect(series, 2000, JK_COUNTER, 0);
    series.device.has_power = false;
    expect(series, 2000, JK_COUNTER, 0);
    assert_near(usage_of(series).peak_w, 400, 1e-6);
}

TEST(without_readings_a_fault_is_a_gap)
{
    struct series series = offset_between(20, SAMPLES, -1e6);

    series.device.has_power = false;

    struct jk_usage usage = usage_of(series);

    expect(series, 1960, JK_COUNTER, JK_BIT(JK_DOUBT_WENT_BACK) | JK_BIT(JK_DOUBT_PARTIAL));
    assert_near(jk_usage_coverage(&usage), 0.98, 1e-9);
    assert_near(jk_usage_mean_w(&usage), 400, 1e-6);
}

TEST(a_live_counter_that_never_moves_is_no_measurement)
{
    struct series series = scaled_between(JK_SECOND / 10, 0, SAMPLES, 0);

    series.device.has_power = false;
    assert_true(isnan(usage_of(series).energy_j));
    assert_true(isnan(usage_of(series).peak_w));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_within_five_percent_is_used),
        cmocka_unit_test(a_restart_is_bridged),
        cmocka_unit_test(the_way_back_from_a_dip_is_no_energy),
        cmocka_unit_test(a_jump_or_a_spike_is_bridged),
        cmocka_unit_test(a_stall_is_bridged_in_the_middle_and_at_the_end),
        cmocka_unit_test(a_frozen_counter_is_shown_but_not_used),
        cmocka_unit_test(a_slow_counter_yields_to_dense_readings_only),
        cmocka_unit_test(a_stepped_counter_raises_no_doubt_and_no_false_peak),
        cmocka_unit_test(without_readings_a_fault_is_a_gap),
        cmocka_unit_test(a_live_counter_that_never_moves_is_no_measurement),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
