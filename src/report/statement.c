#include "report/statement.h"

#include <math.h>

#include "base/memory.h"
#include "base/units.h"

/* Of more runs than fit on a page, the table has only the total. */
enum { MOST_LISTED_RUNS = 30, MOST_NAMED_MODELS = 8 };

static void add_latex(struct jk_text *out, const char *text)
{
    static const struct {
        char c;
        const char *command;
    } commands[] = { { '\\', "textbackslash" },  { '~', "textasciitilde" },
                     { '^', "textasciicircum" }, { '<', "textless" },
                     { '>', "textgreater" },     { '|', "textbar" } };
    struct jk_text clean = { 0 };

    jk_text_add_clean(&clean, jk_span_of(text), false);
    for (const char *at = jk_text_string(&clean); *at; at++) {
        size_t i = 0;

        while (i < JK_COUNT(commands) && commands[i].c != *at)
            i++;
        if (i < JK_COUNT(commands))
            jk_text_printf(out, "\\%s{}", commands[i].command);
        else if (strchr("&%$#_{}", *at))
            jk_text_printf(out, "\\%c", *at);
        else if (strchr("[]*", *at)) /* after a row's end they would be its arguments */
            jk_text_printf(out, "{%c}", *at);
        else if ((unsigned char)*at < ' ' || *at == 0x7f)
            jk_text_add_char(out, ' ');
        else
            jk_text_add_char(out, *at);
    }
    out->failed |= clean.failed;
    jk_text_free(&clean);
}

static const char *list_separator(size_t i, size_t count)
{
    return !i ? "" : i + 1 < count ? ", " : " and ";
}

static void add_boundary(struct jk_text *out, const char *boundary)
{
    static const struct {
        const char *name, *words;
    } kinds[] = { { "gpu", "the GPUs" },
                  { "module", "the accelerator modules" },
                  { "cpu", "the CPU packages" },
                  { "dram", "main memory" },
                  { "node", "whole nodes" },
                  { "rack", "whole racks" },
                  { "facility", "the whole facility" },
                  { "unknown", "equipment that the log does not identify" } };
    size_t count = 0, said = 0;

    for (size_t i = 0; i < JK_COUNT(kinds); i++)
        count += strstr(boundary, kinds[i].name) != NULL;
    for (size_t i = 0; i < JK_COUNT(kinds); i++)
        if (strstr(boundary, kinds[i].name))
            jk_text_printf(out, "%s%s", list_separator(said++, count), kinds[i].words);
}

static void add_totals(struct jk_text *out, const json_t *sum)
{
    size_t runs = json_array_size(json_object_get(sum, "runs"));
    double hours = jk_json_get_real(sum, "duration_s") / 3600;
    double gpu_hours = jk_json_get_real(sum, "gpu_hours");
    const json_t *models = json_object_get(sum, "gpu_models");
    size_t named = JK_MIN(json_array_size(models), MOST_NAMED_MODELS);

    if (runs == 1)
        jk_text_add(out, "The run");
    else
        jk_text_printf(out, "The %zu runs", runs);
    jk_text_printf(
        out, " used %s%s kWh in %s hours", jk_json_get_flag(sum, "partial") ? "at least " : "",
        jk_show_number(jk_json_get_real(sum, "energy_j") / 3.6e6).text, jk_show_number(hours).text);
    if (!isnan(gpu_hours))
        jk_text_printf(out, ", with %s GPU-hours", jk_show_number(gpu_hours).text);
    for (size_t i = 0; i < named; i++)
        jk_text_printf(out, "%s%s", i ? list_separator(i, json_array_size(models)) : " on ",
                       json_string_value(json_array_get(models, i)));
    jk_text_add(out, named < json_array_size(models) ? " and other GPUs." : ".");

    double unfinished =
        jk_json_get_real(sum, "failed_runs") + jk_json_get_real(sum, "incomplete_runs");

    if (unfinished > 0)
        jk_text_printf(out, " This includes %.0f run%s that failed or did not finish (%s kWh).",
                       unfinished, jk_plural((uint64_t)unfinished),
                       jk_show_number(jk_json_get_real(sum, "failed_energy_j") / 3.6e6).text);
}

static void add_method(struct jk_text *out, const json_t *sum)
{
    static const struct {
        const char *name, *words;
    } methods[] = { { "counter", "reading hardware energy counters" },
                    { "integrated", "integrating power readings" },
                    { "modelled", "a model rather than a measurement" },
                    { "simulated", "simulation rather than measurement" } };
    const json_t *boundaries = json_object_get(sum, "boundaries");
    size_t count = json_array_size(boundaries), said = 0;

    jk_text_add(out, " The figure covers ");
    for (size_t i = 0; i < count; i++) {
        const json_t *part = json_array_get(boundaries, i);
        double runs = jk_json_get_real(part, "runs");

        jk_text_add(out, i ? "; " : "");
        add_boundary(out, jk_json_get_text(part, "boundary"));
        if (count > 1)
            jk_text_printf(out, " in %.0f run%s", runs, jk_plural((uint64_t)runs));
    }
    jk_text_add(out, ". It was obtained with joulekit " JK_VERSION);
    for (size_t i = 0; i < JK_COUNT(methods); i++)
        if (strstr(jk_json_get_text(sum, "method"), methods[i].name))
            jk_text_printf(out, "%s by %s", said++ ? " and" : "", methods[i].words);
    if (!isnan(jk_json_get_real(sum, "sample_period_s")))
        jk_text_printf(out, ", with a sampling period of %s%s",
                       json_array_size(json_object_get(sum, "runs")) > 1 ? "at most " : "",
                       jk_show_duration(jk_json_get_real(sum, "sample_period_s")).text);
    jk_text_add(out, ".");
}

static void add_quality(struct jk_text *out, const json_t *sum)
{
    double accuracy = jk_json_get_real(sum, "accuracy");
    double unmeasured = jk_json_get_real(sum, "unmeasured_runs");

    jk_text_printf(out, " Readings cover %s of the time",
                   jk_show_percent(jk_json_get_real(sum, "coverage")).text);
    if (isnan(accuracy))
        jk_text_add(out, "; the accuracy of the sensors is not known.");
    else
        jk_text_printf(out, ", and such sensors are typically accurate to %s.",
                       jk_show_percent(accuracy).text);
    if (unmeasured > 0)
        jk_text_printf(out, " %.0f run%s had no readings.", unmeasured,
                       jk_plural((uint64_t)unmeasured));
    if (jk_json_get_flag(sum, "partial"))
        jk_text_add(out, " The energy of the time without readings is not included.");
    if (jk_json_get_flag(sum, "shared"))
        jk_text_add(out, " Some devices were shared with other work, whose energy is included.");
}

static const char *outside_of(const char *boundary)
{
    if (!strcmp(boundary, "facility"))
        return "";
    if (!strcmp(boundary, "node") || !strcmp(boundary, "rack"))
        return "outside networking and storage, cooling and other facility overhead, and ";
    if (!strcmp(boundary, "gpu"))
        return "the rest of each node (CPUs, memory, fans and power supplies), networking, "
               "storage, cooling and other facility overhead, and ";
    if (strstr(boundary, "unknown") || !strcmp(boundary, "mixed"))
        return "whatever lies outside these measurements, and ";
    return "the rest of each node (such as fans and power supplies), networking, storage, cooling "
           "and other facility overhead, and ";
}

static void add_paragraph(struct jk_text *out, const json_t *sum)
{
    add_totals(out, sum);
    add_method(out, sum);
    add_quality(out, sum);
    jk_text_printf(out, " It leaves out %sthe manufacture of the hardware.",
                   outside_of(jk_json_get_text(sum, "boundary")));
    if (!isnan(jk_json_get_real(sum, "emissions_kg")))
        jk_text_printf(out, " At %s g CO2e/kWh, this energy corresponds to %s kg CO2e.",
                       jk_show_number(jk_json_get_real(sum, "carbon_g_per_kwh")).text,
                       jk_show_number(jk_json_get_real(sum, "emissions_kg")).text);
}

static void add_row(struct jk_text *out, const char *name, const json_t *run)
{
    const double figures[] = { jk_json_get_real(run, "duration_s") / 3600,
                               jk_json_get_real(run, "gpu_hours"),
                               jk_json_get_real(run, "energy_j") / 3.6e6 };
    const char *status = jk_json_get_text(run, "status");

    add_latex(out, name);
    if (*status && strcmp(status, "completed") != 0)
        jk_text_printf(out, " (%s)", status);
    jk_text_add(out, " & ");
    add_latex(out, jk_json_get_text(run, "boundary"));
    for (size_t i = 0; i < JK_COUNT(figures); i++) {
        bool at_least = i + 1 == JK_COUNT(figures) && jk_json_get_flag(run, "partial");

        if (isnan(figures[i]))
            jk_text_add(out, " & --");
        else
            jk_text_printf(out, " & %s%s", at_least ? "$\\geq$ " : "",
                           jk_show_number(figures[i]).text);
    }
    jk_text_add(out, " \\\\\n");
}

static void add_table(struct jk_text *out, const json_t *sum)
{
    const json_t *runs = json_object_get(sum, "runs");
    size_t count = json_array_size(runs);
    char total[48];

    jk_text_add(out, "\\begin{table}\n\\centering\n\\caption{Compute and energy used.}\n"
                     "\\begin{tabular}{llrrr}\n\\hline\n"
                     "Run & Measured & Hours & GPU-hours & Energy (kWh) \\\\\n\\hline\n");
    for (size_t i = 0; count <= MOST_LISTED_RUNS && i < count; i++)
        add_row(out, jk_json_get_text(json_array_get(runs, i), "path"), json_array_get(runs, i));
    if (count > 1) {
        JK_FORMAT(total, "Total of %zu runs", count);
        jk_text_add(out, count <= MOST_LISTED_RUNS ? "\\hline\n" : "");
        add_row(out, total, sum);
    }
    jk_text_add(out, "\\hline\n\\end{tabular}\n\\end{table}\n");
}

json_t *jk_statement_result(const json_t *sum)
{
    struct jk_text paragraph = { 0 }, latex = { 0 };

    add_paragraph(&paragraph, sum);
    add_latex(&latex, jk_text_string(&paragraph));
    jk_text_add(&latex, "\n\n");
    add_table(&latex, sum);

    json_t *result = paragraph.failed || latex.failed
                         ? NULL
                         : json_pack("{soso}", "paragraph", jk_json_span(jk_text_span(&paragraph)),
                                     "latex", jk_json_span(jk_text_span(&latex)));

    jk_text_free(&paragraph);
    jk_text_free(&latex);
    return result;
}
