#include "formats/log/dialects/labels.h"

#include "base/memory.h"
#include "trace/device.h"

enum { HOST, DEVICE, UUID, METRIC };

/* In the order of preference, and in any letter case. */
static const char *const host_labels[] = { "hostname", "node", "host", "exported_instance",
                                           "instance" };
static const char *const uuid_labels[] = { "uuid", "gpu_uuid" };
static const char *const index_labels[] = { "gpu", "gpu_id", "minor_number", "index" };
/* These tell series apart, but make poor names. */
static const char scrape_labels[] = "hostname node host exported_instance instance job endpoint "
                                    "service container namespace pod prometheus source modelName";

int jk_labels_add(json_t *labels, const char *name, struct jk_span value, struct jk_error *err)
{
    if (json_object_size(labels) == JK_MOST_LABELS)
        return jk_fail(err, JK_BAD_INPUT, "a series has more than the limit of %d labels",
                       JK_MOST_LABELS);
    return json_object_set_new_nocheck(labels, name, jk_json_span(value)) < 0 ? jk_fail_memory(err)
                                                                              : 0;
}

static const char *first_label(const json_t *labels, const char *const *names, size_t count)
{
    const char *key;
    json_t *value;

    for (size_t i = 0; i < count; i++)
        json_object_foreach((json_t *)labels, key, value)
            if (json_string_length(value) && jk_span_is(jk_span_of(key), names[i]))
                return json_string_value(value);
    return "";
}

/* dcgm-exporter repeats a GPU's whole power for each job, pod and MIG slice, so a UUID alone says
 * which device it is. Without one, every label does. */
static void add_identity(struct jk_text *identity, struct jk_text *name, const json_t *labels,
                         const char *uuid)
{
    const char *key;
    json_t *value;

    jk_text_printf(identity, "device %s", uuid);
    if (*uuid) {
        jk_text_add(name, first_label(labels, index_labels, JK_COUNT(index_labels)));
        return;
    }
    json_object_foreach((json_t *)labels, key, value) {
        if (!strcmp(key, "__name__"))
            continue;
        jk_text_printf(identity, "\n%s=%s", key, json_string_value(value));
        if (!jk_span_among(jk_span_of(key), scrape_labels))
            jk_text_join(name, "/", json_string_value(value));
    }
}

static json_t *new_device(struct jk_translation *translation, const json_t *labels,
                          struct jk_text *name, const char *uuid)
{
    const char *host = first_label(labels, host_labels, JK_COUNT(host_labels));
    struct jk_text place = { 0 };

    jk_text_printf(&place, "name %s\n%s", host, jk_text_string(name));
    if (!*uuid && json_object_get(translation->memory, jk_text_string(&place))) {
        jk_text_printf(name, "#%zu", json_object_size(translation->memory));
        jk_note(translation->warnings,
                "some series differ only in labels such as job or pod, and were added up; if they "
                "are of one device, query for one of them");
    }
    json_object_set_new_nocheck(translation->memory, jk_text_string(&place), json_true());
    jk_text_free(&place);
    return json_pack("[sss]", host, jk_text_string(name), uuid);
}

static const char *metric_of(const json_t *labels, const char *uuid)
{
    const char *metric = jk_json_get_text(labels, "__name__");

    /* node_exporter's prefix does not mean that a chip's sensor measures the node. */
    if (jk_starts_with(metric, "node_hwmon_"))
        return metric + strlen("node_");
    return *metric ? metric : jk_starts_with(uuid, "GPU-") ? "gpu value" : "value";
}

json_t *jk_labels_describe(struct jk_translation *translation, const json_t *labels,
                           struct jk_error *err)
{
    const char *uuid = first_label(labels, uuid_labels, JK_COUNT(uuid_labels));
    struct jk_text identity = { 0 }, name = { 0 };

    if (!translation->memory)
        translation->memory = json_object();
    if (json_object_size(translation->memory) > 8 * (size_t)JK_MOST_DEVICES) {
        jk_error_set(err, JK_BAD_INPUT, "more than the limit of %d devices; query for fewer",
                     JK_MOST_DEVICES);
        return NULL;
    }
    add_identity(&identity, &name, labels, uuid);
    if (!json_object_get(translation->memory, jk_text_string(&identity)))
        json_object_set_new_nocheck(translation->memory, jk_text_string(&identity),
                                    new_device(translation, labels, &name, uuid));

    json_t *description =
        json_copy(json_object_get(translation->memory, jk_text_string(&identity)));

    if (json_array_append_new(description, json_string(metric_of(labels, uuid))) < 0 ||
        identity.failed) {
        json_decref(description);
        description = NULL;
        (void)jk_fail_memory(err);
    }
    jk_text_free(&identity);
    jk_text_free(&name);
    return description;
}

static struct jk_span part_of(const json_t *description, size_t part)
{
    const json_t *text = json_array_get(description, part);

    return (struct jk_span){ json_string_value(text), json_string_length(text) };
}

void jk_labels_add_point(struct jk_translation *translation, const json_t *description,
                         struct jk_span time, struct jk_span value)
{
    jk_translation_add(translation,
                       (struct jk_translated_row){ .time = time,
                                                   .host = part_of(description, HOST),
                                                   .device = part_of(description, DEVICE),
                                                   .uuid = part_of(description, UUID),
                                                   .metric = part_of(description, METRIC),
                                                   .value = value });
}
