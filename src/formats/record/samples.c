#include "formats/record/samples.h"

#include <math.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/units.h"
#include "trace/gather.h"

enum { ROWS_IN_A_BATCH = 2048 };

struct samples {
    char path[JK_PATH_MAX];
    int64_t start_ns;
    size_t first_device, device_count, prefix_length;

    struct jk_lines lines;
    struct jk_gather gather;
    size_t guess; /* devices take turns, so the next row is most likely this one's */
    int64_t latest_ns;
    uint64_t rows, dropped;
    bool ended, damaged;
};

static void close_file(struct samples *samples)
{
    jk_input_close(samples->lines.input);
    jk_lines_free(&samples->lines);
}

static bool find_device(struct samples *samples, const struct jk_trace *trace, struct jk_span id,
                        size_t *slot)
{
    for (size_t tried = 0; tried < samples->device_count; tried++) {
        const char *known = trace->devices[samples->first_device + samples->guess].id;

        *slot = samples->guess;
        samples->guess = (*slot + 1) % samples->device_count;
        if (jk_span_same(id, jk_span_of(known + samples->prefix_length)))
            return true;
    }
    return false;
}

static bool take_value(struct jk_span *rest, double *value)
{
    struct jk_span field;

    *value = NAN;
    return jk_span_next(rest, ',', &field) && (!field.length || jk_parse_real(field, value));
}

static int add_row(struct samples *samples, const struct jk_trace *trace, struct jk_span row,
                   struct jk_error *err)
{
    struct jk_span time, id;
    struct jk_decimal seconds;
    double power_w, counter_j;
    int64_t since_ns;
    size_t slot;

    samples->rows++;
    if (samples->lines.unterminated || !jk_span_next(&row, ',', &time) || !time.length ||
        jk_decimal_scan(time, '.', &seconds) != time.length ||
        !jk_decimal_scale(seconds, 9, &since_ns) || llabs(since_ns) > 1500 * JK_DAY ||
        !jk_span_next(&row, ',', &id) || !find_device(samples, trace, id, &slot) ||
        !take_value(&row, &power_w) || !take_value(&row, &counter_j)) {
        samples->dropped++;
        return 0;
    }
    samples->latest_ns = JK_MAX(samples->latest_ns, samples->start_ns + since_ns);
    return jk_gather_add(&samples->gather, slot, samples->start_ns + since_ns, power_w, counter_j,
                         err);
}

/* An attempt that was killed lasted, as far as anyone knows, until its last sample. */
static void end_file(struct samples *samples, struct jk_trace *trace)
{
    samples->ended = true;
    samples->damaged = !samples->lines.input || jk_input_damaged(samples->lines.input);
    close_file(samples);
    for (size_t i = 0; i < samples->device_count; i++)
        if (trace->devices[samples->first_device + i].end_ns == JK_LATEST)
            trace->devices[samples->first_device + i].end_ns =
                JK_MAX(samples->latest_ns, samples->start_ns);
}

static int samples_next(void *state, struct jk_trace *trace, struct jk_batch *batch,
                        struct jk_error *err)
{
    struct samples *samples = state;
    struct jk_span row;

    if (!samples->ended && !samples->lines.input) {
        if (!jk_file_exists(samples->path))
            end_file(samples, trace);
        else if (!(samples->lines.input = jk_input_open(samples->path, err)))
            return -1;
    }
    while (!samples->ended && samples->gather.count < ROWS_IN_A_BATCH) {
        int more = jk_lines_next(&samples->lines, &row, err);

        if (more < 0 ||
            (more && samples->lines.number > 1 && add_row(samples, trace, row, err) < 0))
            return -1;
        if (!more)
            end_file(samples, trace);
    }
    jk_gather_take(&samples->gather, NULL, samples->first_device, batch);
    if (!batch->count)
        jk_gather_free(&samples->gather);
    return batch->count > 0;
}

static void samples_rewind(void *state)
{
    struct samples *samples = state;

    close_file(samples);
    jk_gather_clear(&samples->gather);
    samples->rows = samples->dropped = 0;
    samples->ended = false;
}

static void samples_describe(void *state, struct jk_trace *trace)
{
    const struct samples *samples = state;
    json_t *input = json_object();

    jk_json_set_text(input, "path", samples->path);
    jk_json_set_text(input, "dialect", "joulekit-record");
    jk_json_set_count(input, "devices", samples->device_count);
    jk_json_set_count(input, "rows", samples->rows);
    jk_json_set_count(input, "rows_dropped", samples->dropped);
    json_array_append_new(trace->inputs, input);
    if (samples->damaged)
        jk_note(trace->warnings,
                "a samples file is missing, cut short or damaged; what came before "
                "the damage was read");
    else if (samples->dropped)
        jk_note(trace->warnings, "%llu row%s of a samples file could not be read",
                (unsigned long long)samples->dropped, jk_plural(samples->dropped));
}

static double samples_progress(const void *state)
{
    const struct samples *samples = state;

    return samples->lines.input ? jk_input_progress(samples->lines.input) : samples->ended;
}

static void samples_close(void *state)
{
    struct samples *samples = state;

    close_file(samples);
    jk_gather_free(&samples->gather);
    free(samples);
}

static const struct jk_source_ops samples_ops = {
    .next = samples_next,
    .rewind = samples_rewind,
    .describe = samples_describe,
    .progress = samples_progress,
    .close = samples_close,
};

int jk_samples_add(struct jk_trace *trace, const char *path, int64_t start_ns, size_t device_count,
                   size_t prefix_length, struct jk_error *err)
{
    struct samples *samples = jk_alloc(sizeof(*samples), err);

    if (!samples)
        return -1;
    JK_COPY(samples->path, path);
    samples->start_ns = start_ns;
    samples->first_device = trace->device_count;
    samples->device_count = device_count;
    samples->prefix_length = prefix_length;
    return jk_trace_add_source(trace, &samples_ops, samples, err);
}
