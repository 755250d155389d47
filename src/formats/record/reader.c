#include "formats/record/reader.h"

#include <math.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/units.h"
#include "formats/record/layout.h"
#include "formats/record/samples.h"

static bool has_file(const char *folder, const char *name)
{
    char path[JK_PATH_MAX];

    return JK_FORMAT(path, "%s/%s", folder, name) && jk_file_exists(path);
}

/* The folder of a record or of one attempt that `path` leads to; else "". */
static void find_folder(char *folder, size_t size, const char *path)
{
    const char *name = jk_base_name(path);

    if (!strcmp(name, JK_RUN_FILE) || !strcmp(name, JK_SAMPLES_FILE) ||
        !strcmp(name, JK_ATTEMPT_FILE))
        jk_span_copy(folder, size, name == path ? jk_span_of(".") : jk_span_between(path, name));
    else
        jk_span_copy(folder, size, jk_span_of(path));
    if (!has_file(folder, JK_RUN_FILE) && !has_file(folder, JK_NODES_FOLDER) &&
        !has_file(folder, JK_ATTEMPT_FILE))
        folder[0] = '\0';
}

bool jk_is_record(const char *path)
{
    char folder[JK_PATH_MAX];

    find_folder(folder, sizeof(folder), path);
    return folder[0];
}

static int64_t start_of(const json_t *attempt)
{
    return json_integer_value(json_object_get(attempt, "start_unix_ns"));
}

static int64_t end_of(const json_t *attempt)
{
    double duration_s = jk_json_get_real(attempt, "duration_s");

    return duration_s >= 0 && duration_s < 1e8 ? start_of(attempt) + llrint(duration_s * 1e9)
                                               : JK_LATEST;
}

/* Keeps `attempts` in order of their start. */
static int load_attempt(json_t *attempts, const char *folder, json_t *warnings,
                        struct jk_error *err)
{
    const char *name = jk_base_name(folder);
    char path[JK_PATH_MAX];
    unsigned number;

    JK_FORMAT(path, "%s/" JK_ATTEMPT_FILE, folder);

    json_t *attempt = jk_json_load(path, err);

    if (attempt && jk_record_check_version(attempt, path, err) < 0) {
        json_decref(attempt);
        return -1;
    }
    if (start_of(attempt) <= 0 || start_of(attempt) > JK_LATEST - 1500 * JK_DAY) {
        jk_note(warnings, "%s is left out, as its " JK_ATTEMPT_FILE " is missing or damaged", name);
        json_decref(attempt);
        return 0;
    }
    if (jk_starts_with(name, JK_ATTEMPT_PREFIX) &&
        jk_parse_index(jk_span_of(name + strlen(JK_ATTEMPT_PREFIX)), &number))
        jk_json_set_count(attempt, "attempt", number);
    JK_FORMAT(path, "%s/" JK_SAMPLES_FILE, folder);
    /* A path need not be UTF-8, and this one is never written out. */
    json_object_set_new(attempt, "samples_path", json_string_nocheck(path));

    size_t place = json_array_size(attempts);

    while (place && start_of(json_array_get(attempts, place - 1)) > start_of(attempt))
        place--;
    return json_array_insert_new(attempts, place, attempt) < 0 ? jk_fail_memory(err) : 0;
}

static int load_node(json_t *attempts, const char *folder, json_t *warnings, struct jk_error *err)
{
    struct jk_listing listing;
    char path[JK_PATH_MAX];
    int result = jk_listing_open(&listing, folder, err);

    for (size_t i = 0; result == 0 && i < listing.count; i++) {
        JK_FORMAT(path, "%s/%s", folder, listing.names[i]);
        if (jk_starts_with(listing.names[i], JK_ATTEMPT_PREFIX))
            result = load_attempt(attempts, path, warnings, err);
    }
    jk_listing_close(&listing);
    return result;
}

static int load_attempts(json_t *attempts, const char *folder, json_t *warnings,
                         struct jk_error *err)
{
    struct jk_listing nodes = { 0 };
    char path[JK_PATH_MAX];
    int result = 0;

    if (has_file(folder, JK_ATTEMPT_FILE))
        return load_attempt(attempts, folder, warnings, err);

    /* Only the version is taken from run.json; the figures come from the samples. */
    JK_FORMAT(path, "%s/" JK_RUN_FILE, folder);

    json_t *run = jk_json_load(path, err);

    if (run)
        result = jk_record_check_version(run, path, err);
    json_decref(run);
    JK_FORMAT(path, "%s/" JK_NODES_FOLDER, folder);
    if (result == 0 && jk_is_folder(path))
        result = jk_listing_open(&nodes, path, err);
    for (size_t i = 0; result == 0 && i < nodes.count; i++) {
        JK_FORMAT(path, "%s/" JK_NODES_FOLDER "/%s", folder, nodes.names[i]);
        if (jk_is_folder(path))
            result = load_node(attempts, path, warnings, err);
    }
    jk_listing_close(&nodes);
    return result;
}

/* Their ids begin alike for `node_length` characters when they are on one node. */
static bool is_same_device(const struct jk_device *a, const struct jk_device *b, size_t node_length)
{
    if (strncmp(a->id, b->id, node_length) != 0)
        return false;
    return a->uuid[0] && b->uuid[0] ? !strcmp(a->uuid, b->uuid) : !strcmp(a->id, b->id);
}

/* Tasks that ran side by side on a node each recorded its sensors. A device counts in the earlier
 * one for as long as that lasted. */
static void count_once(struct jk_trace *trace, size_t first_device, size_t node_length,
                       struct jk_device *device)
{
    for (size_t i = first_device; i < trace->device_count && !device->aside[0]; i++) {
        const struct jk_device *earlier = &trace->devices[i];

        if (earlier->end_ns > device->start_ns && earlier->end_ns != JK_LATEST &&
            !earlier->aside[0] && earlier->share + device->share > 1 + 1e-9 &&
            is_same_device(earlier, device, node_length))
            device->start_ns = earlier->end_ns + 1;
    }
}

static int add_attempt(struct jk_trace *trace, const json_t *attempt, const char *prefix,
                       size_t first_device, struct jk_error *err)
{
    const json_t *devices = json_object_get(attempt, "devices");
    const json_t *warnings = json_object_get(attempt, "warnings");

    if (jk_samples_add(trace, jk_json_get_text(attempt, "samples_path"), start_of(attempt),
                       json_array_size(devices), strlen(prefix), err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(devices); i++) {
        struct jk_device device = jk_record_device_from_json(json_array_get(devices, i));

        if (!JK_FORMAT(device.id, "%s%s", prefix,
                       jk_json_get_text(json_array_get(devices, i), "id")))
            return jk_fail(err, JK_BAD_INPUT, "%s: the name is too long; shorten the path", prefix);
        device.start_ns = start_of(attempt);
        device.end_ns = end_of(attempt);
        count_once(trace, first_device, strlen(prefix), &device);
        if (jk_trace_add_device(trace, &device, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (json_is_string(json_array_get(warnings, i)))
            jk_note(trace->warnings, "%s%s%s", prefix, *prefix ? " " : "",
                    json_string_value(json_array_get(warnings, i)));
    return 0;
}

static bool differ_in(const json_t *attempts, const char *key)
{
    for (size_t i = 1; i < json_array_size(attempts); i++)
        if (!json_equal(json_object_get(json_array_get(attempts, 0), key),
                        json_object_get(json_array_get(attempts, i), key)))
            return true;
    return false;
}

static unsigned boundaries_of(const json_t *attempt)
{
    const json_t *devices = json_object_get(attempt, "devices");
    unsigned boundaries = 0;

    for (size_t i = 0; i < json_array_size(devices); i++)
        boundaries |= JK_BIT(jk_record_device_from_json(json_array_get(devices, i)).boundary);
    return boundaries;
}

/* An attempt whose driver failed has no GPUs to show as missing. It is expected to have had those
 * of the attempt with the most devices, so that the total is partial. */
static void expect_missing_devices(const json_t *attempts)
{
    const json_t *fullest = NULL;

    for (size_t i = 0; i < json_array_size(attempts); i++) {
        const json_t *devices = json_object_get(json_array_get(attempts, i), "devices");

        if (json_array_size(devices) > json_array_size(fullest))
            fullest = devices;
    }
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        const json_t *attempt = json_array_get(attempts, i);
        unsigned present = boundaries_of(attempt);

        for (size_t at = 0; at < json_array_size(fullest); at++) {
            struct jk_device device = jk_record_device_from_json(json_array_get(fullest, at));

            device.shared = false;
            if (!(present & JK_BIT(device.boundary)) && !device.aside[0])
                json_array_append_new(json_object_get(attempt, "devices"),
                                      jk_record_device_to_json(&device));
        }
    }
}

static void warn_of_attempts(struct jk_trace *trace, const json_t *attempts)
{
    size_t unfinished = 0;

    for (size_t i = 0; i < json_array_size(attempts); i++)
        unfinished += !jk_json_get_flag(json_array_get(attempts, i), "complete");
    if (unfinished)
        jk_note(trace->warnings,
                "the record is incomplete: %zu attempt%s of %zu did not finish (killed, or still "
                "running), and count%s up to the last sample that was written",
                unfinished, jk_plural(unfinished), json_array_size(attempts),
                unfinished == 1 ? "s" : "");
    if (differ_in(attempts, "command"))
        jk_note(trace->warnings, "the attempts ran different commands, and the total has all of "
                                 "them; give each job its own --out");
}

static int add_attempts(struct jk_trace *trace, const json_t *attempts, const char *label,
                        struct jk_error *err)
{
    const json_t *latest = json_array_get(attempts, json_array_size(attempts) - 1);
    const char *chosen = jk_json_get_text(latest, "chosen_boundary");
    bool many_nodes = differ_in(attempts, "node");
    size_t first_device = trace->device_count;
    char prefix[512];

    if (*chosen && !trace->wanted_boundaries &&
        jk_boundaries_parse(chosen, &trace->wanted_boundaries, err) < 0)
        return -1;
    expect_missing_devices(attempts);
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        const json_t *attempt = json_array_get(attempts, i);

        JK_FORMAT(prefix, "%s%s%s%s", label, *label ? "/" : "",
                  many_nodes ? jk_json_get_text(attempt, "node") : "", many_nodes ? "/" : "");
        if (add_attempt(trace, attempt, prefix, first_device, err) < 0)
            return -1;
    }
    warn_of_attempts(trace, attempts);
    if (!*label)
        jk_record_describe(attempts, trace->about);
    return 0;
}

int jk_record_read(struct jk_trace *trace, const char *path, const char *label,
                   struct jk_error *err)
{
    json_t *attempts = json_array();
    char folder[JK_PATH_MAX];

    find_folder(folder, sizeof(folder), path);

    int result = load_attempts(attempts, folder, trace->warnings, err);

    if (result == 0 && !json_array_size(attempts))
        result = jk_fail(err, JK_BAD_INPUT,
                         "%s: the record has no readable attempt under " JK_NODES_FOLDER
                         "/; copy the whole folder, not only " JK_RUN_FILE,
                         path);
    if (result == 0)
        result = add_attempts(trace, attempts, label, err);
    json_decref(attempts);
    return result;
}
