/* CPU packages and their memory, from the RAPL counters under /sys/class/powercap. */
#include <errno.h>
#include <math.h>

#include "base/memory.h"
#include "sensors/sysfs.h"

struct rapl {
    struct jk_path zone;
    double range_uj; /* NaN when unreadable: a wrap then shows as a step back, and is a gap */
    double previous_uj;
    int64_t previous_ns;
    double wrapped_uj;
};

/* More than any package draws, for telling whether a silence could hide a whole wrap. */
static const double largest_package_w = 600;

static int rapl_read(void *state, struct jk_reading *reading, struct jk_error *err)
{
    struct rapl *rapl = state;
    double raw_uj = jk_sysfs_number(rapl->zone.text, "energy_uj");
    int64_t now_ns = jk_monotonic_ns();
    double silent_s = rapl->previous_ns ? jk_seconds(now_ns - rapl->previous_ns) : 0;

    if (isnan(raw_uj))
        return jk_sysfs_failed("energy_uj", err);
    if (silent_s > 60 && !(silent_s * largest_package_w * 1e6 < rapl->range_uj))
        rapl->wrapped_uj = -raw_uj; /* restart from 0, which is read as a gap */
    else if (raw_uj < rapl->previous_uj && rapl->range_uj >= rapl->previous_uj)
        rapl->wrapped_uj += rapl->range_uj;
    rapl->previous_uj = raw_uj;
    rapl->previous_ns = now_ns;
    reading->counter_j = (rapl->wrapped_uj + raw_uj) / 1e6;
    return 0;
}

struct zone {
    struct jk_path folder;
    char name[48];    /* "package-0", "package-0-die-1", "core", "dram", "psys" */
    char package[48]; /* the name of the zone that holds it, or its own */
    bool through_mmio;
};

static struct zone describe_zone(const char *powercap, const char *entry)
{
    struct zone zone = { .folder = jk_path_of("%s/%s", powercap, entry),
                         .through_mmio = jk_starts_with(entry, "intel-rapl-mmio") };
    struct jk_path parent = zone.folder;

    /* intel-rapl:a:1 is inside intel-rapl:a. */
    if (strchr(entry, ':') != strrchr(entry, ':'))
        *strrchr(parent.text, ':') = '\0';
    JK_COPY(zone.name, jk_sysfs_text(zone.folder.text, "name").text);
    JK_COPY(zone.package, jk_sysfs_text(parent.text, "name").text);
    return zone;
}

/* "cpu0", "dram0-die-1", "cpu0.core", "psys" */
static struct jk_path id_of(const struct zone *zone)
{
    static const char prefix[] = "package-";
    const char *number =
        jk_starts_with(zone->package, prefix) ? zone->package + strlen(prefix) : "";

    if (!*number)
        return jk_path_of("%s", zone->name);
    if (!strcmp(zone->name, zone->package))
        return jk_path_of("cpu%s", number);
    if (!strcmp(zone->name, "dram"))
        return jk_path_of("dram%s", number);
    return jk_path_of("cpu%s.%s", number, zone->name);
}

static const struct jk_sensor *find_sensor(const struct jk_search *search, const char *id)
{
    for (size_t i = 0; i < search->found_count; i++)
        if (!strcmp(search->found[i]->device.id, id))
            return search->found[i];
    return NULL;
}

/* On some CPUs every die shows the package's one counter; on others each has its own. */
static const struct jk_sensor *find_mirrored(const struct jk_search *search,
                                             const struct zone *zone, const char *id)
{
    const char *die = strstr(id, "-die-");

    for (size_t i = 0; die && i < search->found_count; i++) {
        const struct jk_sensor *other = search->found[i];
        const char *folder = ((const struct rapl *)other->state)->zone.text;

        if (strncmp(other->device.id, id, (size_t)(die - id) + 1) != 0)
            continue;

        double before_uj = jk_sysfs_number(folder, "energy_uj");
        double own_uj = jk_sysfs_number(zone->folder.text, "energy_uj");

        if (before_uj <= own_uj && own_uj <= jk_sysfs_number(folder, "energy_uj"))
            return other;
    }
    return NULL;
}

static void add_zone(struct jk_search *search, const struct zone *zone)
{
    struct jk_path id = id_of(zone);
    const struct jk_sensor *mirrored = find_mirrored(search, zone, id.text);
    bool dram = !strcmp(zone->name, "dram"), package = jk_starts_with(zone->name, "package-");
    bool platform = jk_starts_with(zone->name, "psys");

    if (find_sensor(search, id.text))
        return;

    struct jk_sensor *sensor = jk_search_add(search,
                                             dram       ? JK_DRAM
                                             : platform ? JK_UNKNOWN_BOUNDARY
                                                        : JK_CPU,
                                             sizeof(struct rapl), "%s", id.text);

    if (!sensor)
        return;
    *(struct rapl *)sensor->state =
        (struct rapl){ .zone = zone->folder,
                       .range_uj = jk_sysfs_number(zone->folder.text, "max_energy_range_uj") };
    JK_COPY(sensor->device.name, zone->name);
    sensor->device.update_ns = JK_MILLISECOND;
    sensor->device.accuracy = 0.05;

    if (mirrored)
        JK_FORMAT(sensor->device.aside, "mirrors %s", mirrored->device.id);
    else if (platform)
        JK_COPY(sensor->device.aside, "overlaps the packages");
    else if (!dram && !package)
        JK_COPY(sensor->device.aside, "part of its package");
    if (!sensor->device.aside[0])
        sensor->limit_w = jk_sysfs_number(zone->folder.text, "constraint_0_power_limit_uw") / 1e6;
    /* Well above any burst. It is there to catch a jump, or a reset that looked like a wrap. */
    sensor->device.ceiling_w =
        sensor->limit_w > 0 ? fmin(fmax(4 * sensor->limit_w, 400), 10000) : 10000;
}

static void rapl_find(struct jk_search *search)
{
    struct jk_path powercap = jk_path_of("%s/class/powercap", search->sysfs_root);
    struct jk_listing listing = jk_sysfs_list(powercap.text);
    struct jk_text unreadable = { 0 };
    int failure = 0;

    /* The MMIO interface repeats a package, so its zones come last and only fill holes. */
    for (int mmio = 0; mmio <= 1; mmio++) {
        for (size_t i = 0; i < listing.count; i++) {
            if (!strstr(listing.names[i], "rapl") || !strchr(listing.names[i], ':'))
                continue;

            struct zone zone = describe_zone(powercap.text, listing.names[i]);

            if (zone.through_mmio != mmio || !zone.name[0])
                continue;
            if (!isnan(jk_sysfs_number(zone.folder.text, "energy_uj"))) {
                add_zone(search, &zone);
            } else if (!mmio) {
                failure = errno;
                jk_text_join(&unreadable, ", ", id_of(&zone).text);
            }
        }
    }
    if (failure)
        jk_search_unreadable(search,
                             "run as root, or have an administrator run: chmod a+r "
                             "/sys/class/powercap/intel-rapl:*/energy_uj",
                             "the RAPL counters of %s are not readable (%s)",
                             jk_text_string(&unreadable), strerror(failure));
    else if (!search->found_count)
        jk_search_absent(search, "no RAPL zones under /sys/class/powercap",
                         "on x86 hardware run 'modprobe intel_rapl_msr', and in a container mount "
                         "/sys/devices/virtual/powercap; virtual machines have none");
    jk_text_free(&unreadable);
    jk_listing_close(&listing);
}

const struct jk_sensor_ops jk_sensor_rapl = {
    .name = "rapl",
    .find = rapl_find,
    .read = rapl_read,
};
