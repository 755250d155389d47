/* joulekit analyze */
#include <math.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/reading.h"
#include "report/energy.h"
#include "report/figures.h"
#include "trace/analysis.h"

struct settings {
    struct reading reading;
    bool json;
};

#define AT(member) offsetof(struct settings, member)

static const struct option options[] = {
    { "json", NULL, OPTION_FLAG, AT(json), "print JSON" },
    READING_OPTIONS(struct settings),
    { 0 },
};

static const struct jk_field input_fields[] = {
    { .key = "path", .label = "file" },
    { .key = "dialect", .label = "dialect" },
    { .key = "time_column", .label = "time" },
    { .key = "power_columns", .label = "power" },
    { .key = "energy_columns", .label = "energy" },
    { .key = "units", .label = "unit" },
    { .key = "devices", .label = "devices" },
    { .key = "rows", .label = "rows" },
    { .key = "left_out", .label = "left out" },
    { 0 },
};

static const struct jk_part view[] = {
    { .kind = JK_PART_ANSWER, .key = "answer" },
    { .kind = JK_PART_TABLE, .key = "devices", .fields = jk_device_fields },
    { .kind = JK_PART_FACTS, .fields = jk_total_fields },
    { .kind = JK_PART_TABLE, .key = "phases", .fields = jk_phase_fields },
    { .kind = JK_PART_FACTS, .fields = jk_shape_fields },
    { .kind = JK_PART_TABLE, .key = "windows", .fields = jk_window_fields },
    { .kind = JK_PART_TABLE, .key = "inputs", .fields = input_fields, .title = "How it was read" },
    { .kind = JK_PART_NOTES, .key = "notes", .title = "note" },
    { .kind = JK_PART_NOTES, .key = "warnings", .title = "warning" },
    { 0 },
};

static json_t *analyze(struct settings *settings, const struct words *paths, struct jk_error *err)
{
    struct jk_pass_options pass_options;
    struct jk_trace *trace =
        reading_open(&settings->reading, paths->items, paths->count, &pass_options, err);
    struct progress progress = { .label = "reading" };
    struct jk_shape shape = { .trace = trace };
    struct jk_observer observer = jk_shape_observer(&shape);

    pass_options.observers = &observer;
    pass_options.observer_count = 1;

    struct jk_pass *pass =
        trace ? jk_analyze(trace, pass_options, progress_update, &progress, err) : NULL;
    struct jk_summary *summary = pass ? jk_summary_new(pass, err) : NULL;
    json_t *result = summary ? jk_energy_result(summary, trace) : NULL;

    progress_end(&progress);
    if (result && jk_figures_add(result, &shape, summary, NAN, err) < 0) {
        json_decref(result);
        result = NULL;
    }
    jk_shape_free(&shape);
    if (result)
        json_object_set(result, "inputs", trace->inputs);
    jk_summary_free(summary);
    jk_pass_free(pass);
    jk_trace_free(trace);
    return result;
}

static int analyze_main(char **arguments)
{
    struct settings settings = { .reading.devices = NAN };
    struct words paths = { 0 };
    struct jk_error err;
    json_t *result = NULL;

    if (command_parse(&command_analyze, arguments, &settings, &paths, &err) == 0)
        result = analyze(&settings, &paths, &err);

    int status =
        result ? console_show(result, view, settings.json, STDOUT_FILENO) : console_fail(&err);

    json_decref(result);
    command_free_lists(&command_analyze, &settings, &paths);
    return status;
}

const struct command command_analyze = {
    .name = "analyze",
    .summary = "find the energy, mean and peak in a run record or a power log",
    .operands = " PATH...",
    .description =
        "Reads run records and power logs, plain or compressed. Several paths are several\n"
        "nodes of one run, and - is standard input.",
    .examples = "  joulekit analyze runs/lora\n"
                "  joulekit analyze --max-gap inf --json nvidia-smi.csv.gz\n",
    .options = options,
    .main = analyze_main,
};
