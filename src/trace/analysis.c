#include "trace/analysis.h"

#include "trace/sorter.h"

enum { SORTED_IN_MEMORY = 1 << 17 };
/* The witness is settled by the first pass, and the gaps in its series by the second. */
enum { MOST_LESSONS = 2 };

struct analysis {
    struct jk_trace *trace;
    struct jk_pass *pass;
    struct jk_sorter *sorter; /* once the trace has proved to be out of order */
    jk_progress *progress;
    void *context;
};

static int sort_trace(struct analysis *analysis, struct jk_error *err)
{
    struct jk_batch batch;
    int more;

    if (!(analysis->sorter = jk_sorter_new(SORTED_IN_MEMORY, err)))
        return -1;
    jk_trace_rewind(analysis->trace);
    while ((more = jk_trace_next(analysis->trace, &batch, err)) > 0) {
        for (size_t i = 0; i < batch.count; i++)
            if (jk_sorter_add(analysis->sorter, &batch.blocks[i], err) < 0)
                return -1;
        if (analysis->progress)
            analysis->progress(analysis->context, jk_trace_progress(analysis->trace));
    }
    return more;
}

/* Returns 1 after a whole pass, 0 when it stopped because the trace needs sorting, or -1. */
static int run_pass(struct analysis *analysis, struct jk_error *err)
{
    struct jk_sorter *sorter = analysis->sorter;
    struct jk_batch batch;
    int more;

    if (!sorter)
        jk_trace_rewind(analysis->trace);
    else if (jk_sorter_rewind(sorter, err) < 0)
        return -1;
    while ((more = sorter ? jk_sorter_next(sorter, &batch, err)
                          : jk_trace_next(analysis->trace, &batch, err)) > 0) {
        if (jk_pass_add(analysis->pass, &batch, err) < 0)
            return -1;
        if (!sorter && jk_pass_needs_sorting(analysis->pass))
            return 0;
        if (analysis->progress)
            analysis->progress(analysis->context, sorter ? jk_sorter_progress(sorter)
                                                         : jk_trace_progress(analysis->trace));
    }
    if (more < 0 || jk_pass_finish(analysis->pass, err) < 0)
        return -1;
    return sorter || !jk_pass_needs_sorting(analysis->pass);
}

static int run_passes(struct analysis *analysis, struct jk_error *err)
{
    for (int lessons = 0;;) {
        int whole = run_pass(analysis, err);

        if (whole < 0 || (!whole && sort_trace(analysis, err) < 0))
            return -1;
        if (whole && (!jk_pass_guessed_wrong(analysis->pass) || lessons++ == MOST_LESSONS))
            return 0;
        if (jk_pass_restart(analysis->pass, whole, err) < 0)
            return -1;
    }
}

struct jk_pass *jk_analyze(struct jk_trace *trace, struct jk_pass_options options,
                           jk_progress *progress, void *context, struct jk_error *err)
{
    struct analysis analysis = { trace, jk_pass_new(trace, options, err), NULL, progress, context };

    if (analysis.pass && run_passes(&analysis, err) < 0) {
        jk_pass_free(analysis.pass);
        analysis.pass = NULL;
    }
    jk_sorter_free(analysis.sorter);
    if (analysis.pass)
        jk_trace_describe(trace);
    return analysis.pass;
}
