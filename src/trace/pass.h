/* One pass over a trace's readings: a tally for each device, and their merged total. */
#pragma once

#include "trace/tally.h"

/* Something more that is computed from the total. */
struct jk_observer {
    void *context;
    /* Before each pass; it forgets the one before. */
    int (*begin)(void *context, struct jk_error *err);
    jk_point_sink *add;
};

struct jk_pass_options {
    int64_t max_gap_ns; /* 0 for the default: longer than both 60 s and 20 median steps */
    int64_t from_ns, to_ns;
    const struct jk_observer *observers;
    size_t observer_count;
};

#define JK_WHOLE_TRACE ((struct jk_pass_options){ .from_ns = JK_EARLIEST, .to_ns = JK_LATEST })

struct jk_pass {
    const struct jk_trace *trace;
    struct jk_pass_options options;
    struct jk_tally **tallies; /* by device; NULL until it has a block */
    size_t tally_capacity;
    struct jk_merge *merge;
    size_t unmerged;
    bool overflowed;

    struct jk_point previous;
    int64_t active_ns; /* the time in which any counted device has readings */
    double peak_w;
    int64_t peak_ns;
};

struct jk_pass *jk_pass_new(const struct jk_trace *trace, struct jk_pass_options options,
                            struct jk_error *err);
void jk_pass_free(struct jk_pass *pass);

int jk_pass_add(struct jk_pass *pass, const struct jk_batch *batch, struct jk_error *err);
/* For a live run: closes the window, before any later reading is added. */
void jk_pass_end_at(struct jk_pass *pass, int64_t end_ns);
int jk_pass_finish(struct jk_pass *pass, struct jk_error *err);
const struct jk_tally *jk_pass_tally(const struct jk_pass *pass, size_t device);

/* Whether the readings must be sorted first: they went back in time, or one device ran far ahead
 * of another. */
bool jk_pass_needs_sorting(const struct jk_pass *pass);
/* After a finished pass: whether it guessed wrong about gaps, witnesses or what counts. */
bool jk_pass_guessed_wrong(const struct jk_pass *pass);
/* Starts again. After a finished pass, `learn` replaces the guesses by what it found. */
int jk_pass_restart(struct jk_pass *pass, bool learn, struct jk_error *err);
