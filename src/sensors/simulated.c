/* A made-up eight-GPU training node, for trying joulekit on a machine without sensors. */
#include <math.h>

#include "base/memory.h"
#include "sensors/sensor.h"

/* Each training step computes, then waits for the exchange of gradients. */
static const double step_s = 1.3, computing_s = 1.0;

struct simulated {
    int64_t start_ns;
    double computing_w, waiting_w;
    bool is_gpu;
};

static int simulated_read(void *state, struct jk_reading *reading, struct jk_error *err)
{
    const struct simulated *part = state;
    double elapsed_s = jk_seconds(jk_monotonic_ns() - part->start_ns);
    double steps = floor(elapsed_s / step_s), into_s = elapsed_s - steps * step_s;
    double computed_s = steps * computing_s + fmin(into_s, computing_s);
    bool computing = into_s < computing_s;

    (void)err;
    reading->power_w = computing ? part->computing_w : part->waiting_w;
    reading->counter_j =
        computed_s * part->computing_w + (elapsed_s - computed_s) * part->waiting_w;
    return 0;
}

static void simulated_details(void *state, struct jk_reading *reading)
{
    const struct simulated *part = state;

    if (!part->is_gpu)
        return;
    reading->utilization_pct = reading->power_w == part->computing_w ? 100 : 20;
    reading->memory_mib = 70000;
    reading->core_mhz = 1980;
    reading->mem_mhz = 2619;
    reading->temperature_c = 62;
    reading->limit_w = 700;
}

static void simulated_find(struct jk_search *search)
{
    static const struct {
        const char *name;
        enum jk_boundary boundary;
        unsigned count;
        double computing_w, waiting_w;
    } kinds[] = {
        { "simulated GPU", JK_GPU, 8, 640, 230 },
        { "simulated CPU", JK_CPU, 2, 185, 160 },
        { "simulated memory", JK_DRAM, 2, 42, 38 },
        { "simulated node meter", JK_NODE, 1, 7100, 3650 },
    };
    int64_t start_ns = jk_monotonic_ns();

    for (size_t kind = 0; kind < JK_COUNT(kinds); kind++) {
        for (unsigned i = 0; i < kinds[kind].count; i++) {
            enum jk_boundary boundary = kinds[kind].boundary;
            struct jk_sensor *sensor = jk_search_add(search, boundary, sizeof(struct simulated),
                                                     "%s%u", jk_boundary_name(boundary), i);
            double spread = 1 + 0.01 * (double)(i * 3 % 5);

            if (!sensor)
                return;
            *(struct simulated *)sensor->state =
                (struct simulated){ start_ns, kinds[kind].computing_w * spread,
                                    kinds[kind].waiting_w * spread, boundary == JK_GPU };
            JK_COPY(sensor->device.name, kinds[kind].name);
            sensor->device.simulated = true;
            sensor->device.has_power = true;
            sensor->device.accuracy = NAN;
            if (boundary == JK_GPU)
                JK_FORMAT(jk_sensor_add_unit(sensor, JK_ANY_VENDOR)->order, "%u", i);
        }
    }
}

const struct jk_sensor_ops jk_sensor_simulated = {
    .name = "simulated",
    .find = simulated_find,
    .read = simulated_read,
    .details = simulated_details,
};
