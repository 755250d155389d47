/* HPE Cray nodes: the blade's own counters in /sys/cray/pm_counters, which need no root. */
#include <math.h>

#include "sensors/sysfs.h"

/* Files such as accel0_energy hold "5120 J 1712345678901234 us". */
struct cray {
    struct jk_path folder;
    char prefix[32];
};

static int cray_read(void *state, struct jk_reading *reading, struct jk_error *err)
{
    const struct cray *cray = state;
    double power_w = jk_sysfs_number(cray->folder.text, jk_path_of("%spower", cray->prefix).text);
    double counter_j =
        jk_sysfs_number(cray->folder.text, jk_path_of("%senergy", cray->prefix).text);

    /* An empty slot has files too, and they read 0. */
    if (!(power_w > 0) && !(counter_j > 0))
        return jk_sysfs_failed("pm_counters", err);
    reading->power_w = power_w > 0 ? power_w : NAN;
    reading->counter_j = counter_j > 0 ? counter_j : NAN;
    return 0;
}

static void add_domain(struct jk_search *search, struct cray cray)
{
    bool accelerator = jk_starts_with(cray.prefix, "accel");
    enum jk_boundary boundary = !cray.prefix[0]                         ? JK_NODE
                                : accelerator                           ? JK_GPU
                                : jk_starts_with(cray.prefix, "cpu")    ? JK_CPU
                                : jk_starts_with(cray.prefix, "memory") ? JK_DRAM
                                                                        : JK_UNKNOWN_BOUNDARY;
    struct jk_span domain = jk_span_of(cray.prefix[0] ? cray.prefix : "node_");
    struct jk_reading reading = jk_reading_none();
    struct jk_error ignored;

    if (cray_read(&cray, &reading, &ignored) < 0)
        return;
    domain.length--;

    struct jk_sensor *sensor =
        jk_search_add(search, boundary, sizeof(cray), "cray.%.*s", JK_SPAN_ARG(domain));

    if (!sensor)
        return;
    *(struct cray *)sensor->state = cray;
    JK_COPY(sensor->device.name, "pm_counters");
    sensor->device.has_power = !isnan(reading.power_w);
    sensor->device.accuracy = 0.05;
    sensor->second_choice = boundary != JK_NODE;

    bool has_cpu_total = jk_sysfs_has(cray.folder.text, "cpu_energy");
    bool numbered = jk_is_digit(domain.start[domain.length - 1]);

    if (boundary == JK_CPU && numbered && has_cpu_total)
        JK_COPY(sensor->device.aside, "part of cray.cpu");
    else if (accelerator && !numbered && jk_sysfs_has(cray.folder.text, "accel0_energy"))
        JK_COPY(sensor->device.aside, "the sum of the accelerators");
    else if (accelerator)
        JK_FORMAT(jk_sensor_add_unit(sensor, JK_ANY_VENDOR)->order, "%16s", cray.prefix);
}

static void cray_find(struct jk_search *search)
{
    struct cray cray = { .folder = jk_path_of("%s/cray/pm_counters", search->sysfs_root) };
    struct jk_listing listing = jk_sysfs_list(cray.folder.text);

    for (size_t i = 0; i < listing.count; i++) {
        const char *ending = strstr(listing.names[i], "energy");

        if (ending && !strcmp(ending, "energy")) {
            jk_span_copy(cray.prefix, sizeof(cray.prefix),
                         jk_span_between(listing.names[i], ending));
            add_domain(search, cray);
        }
    }
    if (!listing.count)
        jk_search_absent(search, "no /sys/cray/pm_counters", "only HPE Cray compute nodes have it");
    else if (!search->found_count)
        jk_search_unreadable(search, "ask the administrator to enable them",
                             "the counters in /sys/cray/pm_counters give no values");
    jk_listing_close(&listing);
}

const struct jk_sensor_ops jk_sensor_cray = {
    .name = "cray",
    .find = cray_find,
    .read = cray_read,
};
