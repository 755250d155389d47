#include "formats/log/phases.h"

#include "base/memory.h"
#include "trace/marks.h"

enum { LONGEST_NAME = 200 };

static int add_change(struct jk_phase_reader *reader, int64_t time_ns, bool late,
                      struct jk_trace *trace, struct jk_error *err)
{
    if (late) {
        jk_note(trace->warnings, "the phases are left out, as their rows are not in order of time; "
                                 "sort the file to get them");
        trace->mark_count = 0;
        reader->stopped = true;
        return 0;
    }

    int added = jk_marks_add(trace, time_ns, jk_text_string(&reader->name), err);

    reader->marked = true;
    reader->stopped = !added;
    if (!added)
        jk_note(trace->warnings,
                "the phases stop at the limit of %d names or %d changes; the rest of the log is "
                "in none",
                JK_MOST_PHASES, JK_MOST_MARKS);
    return JK_MIN(added, 0);
}

int jk_phases_follow(struct jk_phase_reader *reader, const struct jk_series_table *series,
                     struct jk_span cell, struct jk_trace *trace, struct jk_error *err)
{
    if (reader->stopped || (trace->mark_count && !reader->marked) || !series->count ||
        series->series[0].clock.rows <= reader->rows)
        return 0;

    int64_t time_ns = series->series[0].clock.latest_ns;
    bool late = reader->rows && time_ns < reader->latest_ns;

    reader->rows = series->series[0].clock.rows;
    if (!late)
        reader->latest_ns = time_ns;
    cell.length = JK_MIN(cell.length, LONGEST_NAME);
    jk_text_clear(&reader->name);
    jk_text_add_clean(&reader->name, cell, true);
    if (reader->name.failed)
        return jk_fail_memory(err);
    if (!strcmp(jk_text_string(&reader->name), jk_marks_phase_at(trace, time_ns)))
        return 0;
    return add_change(reader, time_ns, late, trace, err);
}
