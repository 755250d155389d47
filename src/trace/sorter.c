#include "trace/sorter.h"

#include <math.h>

#include "base/file.h"
#include "base/memory.h"
#include "trace/columns.h"

enum { RUN_BUFFER = 128, BATCH_READINGS = 32768, SMALLEST_BLOCK = 16 };

struct reading {
    int64_t time_ns;
    double power_w;
    double counter_j;
};

/* A sorted stretch of one device's readings: in the file, or whole in `buffer`. */
struct run {
    int64_t offset; /* -1 in memory */
    size_t count;
    int64_t first_ns;

    size_t taken;
    int64_t next_ns;
    struct reading *buffer;
};

struct pile {
    struct reading *unsorted;
    size_t unsorted_count, unsorted_capacity;
    struct run *runs;
    size_t run_count, run_capacity;

    size_t left;
    struct jk_columns ahead; /* sorted, and not yet dropped */
    size_t delivered;        /* of those, the ones in the latest batch */
    int64_t delivered_ns;
};

struct jk_sorter {
    size_t capacity, held;
    struct pile *piles;
    size_t pile_count, pile_capacity;
    struct jk_block *blocks;
    size_t block_capacity;
    int fd;
    int64_t file_size;
    size_t total, total_delivered;
};

struct jk_sorter *jk_sorter_new(size_t capacity, struct jk_error *err)
{
    struct jk_sorter *sorter = jk_alloc(sizeof(*sorter), err);

    if (sorter)
        *sorter = (struct jk_sorter){ .capacity = capacity, .fd = -1 };
    return sorter;
}

void jk_sorter_free(struct jk_sorter *sorter)
{
    if (!sorter)
        return;
    for (size_t i = 0; i < sorter->pile_count; i++) {
        struct pile *pile = &sorter->piles[i];

        for (size_t run = 0; run < pile->run_count; run++)
            free(pile->runs[run].buffer);
        free(pile->runs);
        free(pile->unsorted);
        jk_columns_free(&pile->ahead);
    }
    jk_close(sorter->fd);
    free(sorter->piles);
    free(sorter->blocks);
    free(sorter);
}

/* A merge sort, since qsort() need not keep equal times in order. */
static void sort_readings(struct reading *readings, size_t count, struct reading *scratch)
{
    for (size_t width = 1; width < count; width *= 2) {
        for (size_t middle = width; middle < count; middle += 2 * width) {
            size_t end = JK_MIN(middle + width, count), left = 0, right = middle;

            if (readings[middle - 1].time_ns <= readings[middle].time_ns)
                continue;
            memcpy(scratch, readings + middle - width, width * sizeof(*scratch));
            for (size_t out = middle - width; left < width; out++)
                readings[out] = right < end && readings[right].time_ns < scratch[left].time_ns
                                    ? readings[right++]
                                    : scratch[left++];
        }
    }
}

static int end_run(struct jk_sorter *sorter, struct pile *pile, struct jk_error *err)
{
    size_t size = pile->unsorted_count * sizeof(struct reading);

    if (JK_RESERVE(pile->runs, pile->run_capacity, pile->run_count + 1, err) < 0)
        return -1;

    struct reading *scratch = malloc(size);
    struct run *run = &pile->runs[pile->run_count];

    if (!scratch)
        return jk_fail_memory(err);
    sort_readings(pile->unsorted, pile->unsorted_count, scratch);
    free(scratch);
    *run = (struct run){ .offset = sorter->fd < 0 ? -1 : sorter->file_size,
                         .count = pile->unsorted_count,
                         .first_ns = pile->unsorted[0].time_ns };
    if (sorter->fd < 0) {
        run->buffer = pile->unsorted;
    } else {
        if (jk_write_at(sorter->fd, pile->unsorted, size, sorter->file_size) < 0)
            return jk_temporary_failed(err);
        sorter->file_size += (int64_t)size;
        free(pile->unsorted);
    }
    pile->run_count++;
    pile->unsorted = NULL;
    pile->unsorted_count = pile->unsorted_capacity = 0;
    return 0;
}

static int end_runs(struct jk_sorter *sorter, struct jk_error *err)
{
    for (size_t i = 0; i < sorter->pile_count; i++)
        if (sorter->piles[i].unsorted_count && end_run(sorter, &sorter->piles[i], err) < 0)
            return -1;
    sorter->held = 0;
    return 0;
}

int jk_sorter_add(struct jk_sorter *sorter, const struct jk_block *block, struct jk_error *err)
{
    if (JK_RESERVE(sorter->piles, sorter->pile_capacity, block->device + 1, err) < 0)
        return -1;
    sorter->pile_count = JK_MAX(sorter->pile_count, block->device + 1);

    struct pile *pile = &sorter->piles[block->device];
    size_t needed = pile->unsorted_count + block->count;

    if (JK_RESERVE(pile->unsorted, pile->unsorted_capacity, needed, err) < 0)
        return -1;
    for (size_t i = 0; i < block->count; i++)
        pile->unsorted[pile->unsorted_count++] =
            (struct reading){ block->time_ns[i], block->power_w ? block->power_w[i] : NAN,
                              block->counter_j ? block->counter_j[i] : NAN };
    sorter->held += block->count;
    sorter->total += block->count;
    if (sorter->held < sorter->capacity)
        return 0;
    if (sorter->fd < 0 && (sorter->fd = jk_temporary_open(err)) < 0)
        return -1;
    return end_runs(sorter, err);
}

int jk_sorter_rewind(struct jk_sorter *sorter, struct jk_error *err)
{
    if (end_runs(sorter, err) < 0 ||
        JK_RESERVE(sorter->blocks, sorter->block_capacity, sorter->pile_count, err) < 0)
        return -1;
    for (size_t i = 0; i < sorter->pile_count; i++) {
        struct pile *pile = &sorter->piles[i];

        pile->left = pile->ahead.count = pile->delivered = 0;
        pile->delivered_ns = JK_EARLIEST;
        for (struct run *run = pile->runs; run && run < pile->runs + pile->run_count; run++) {
            run->taken = 0;
            run->next_ns = run->first_ns;
            pile->left += run->count;
        }
    }
    sorter->total_delivered = 0;
    return 0;
}

/* A run on disk has a buffer only while it is being read. */
static const struct reading *peek(const struct jk_sorter *sorter, struct run *run, bool advanced,
                                  struct jk_error *err)
{
    if (run->offset < 0)
        return &run->buffer[run->taken];
    if (run->taken % RUN_BUFFER == 0 && (advanced || !run->taken)) {
        size_t size = JK_MIN(run->count - run->taken, RUN_BUFFER) * sizeof(struct reading);
        int64_t offset = run->offset + (int64_t)(run->taken * sizeof(struct reading));

        if (!run->buffer && !(run->buffer = jk_alloc(size, err)))
            return NULL;
        if (jk_read_at(sorter->fd, run->buffer, size, offset) != (int64_t)size) {
            jk_temporary_failed(err);
            return NULL;
        }
    }
    return &run->buffer[run->taken % RUN_BUFFER];
}

/* Takes readings from the earliest run until another run's turn comes. */
static int take_stretch(const struct jk_sorter *sorter, struct pile *pile, size_t wanted,
                        struct jk_error *err)
{
    struct run *run = pile->runs;
    int64_t rival_ns = JK_FOREVER;

    for (struct run *other = run + 1; other < pile->runs + pile->run_count; other++) {
        rival_ns = JK_MIN(rival_ns, JK_MAX(run->next_ns, other->next_ns));
        if (other->next_ns < run->next_ns)
            run = other;
    }

    const struct reading *reading = peek(sorter, run, false, err);

    do {
        if (!reading || jk_columns_add(&pile->ahead, reading->time_ns, reading->power_w,
                                       reading->counter_j, err) < 0)
            return -1;
        pile->left--;
        if (++run->taken == run->count) {
            run->next_ns = JK_FOREVER;
            if (run->offset >= 0) {
                free(run->buffer);
                run->buffer = NULL;
            }
            break;
        }
        if (!(reading = peek(sorter, run, true, err)))
            return -1;
        run->next_ns = reading->time_ns;
    } while (run->next_ns < rival_ns && pile->ahead.count < wanted);
    return 0;
}

static int top_up(const struct jk_sorter *sorter, struct pile *pile, struct jk_error *err)
{
    size_t wanted = JK_MAX(BATCH_READINGS / sorter->pile_count, SMALLEST_BLOCK);
    struct jk_columns *ahead = &pile->ahead;

    if (pile->delivered) {
        size_t size = (ahead->count -= pile->delivered) * sizeof(double);

        memmove(ahead->time_ns, ahead->time_ns + pile->delivered, size);
        memmove(ahead->power_w, ahead->power_w + pile->delivered, size);
        memmove(ahead->counter_j, ahead->counter_j + pile->delivered, size);
        pile->delivered = 0;
    }
    while (pile->left && ahead->count < wanted)
        if (take_stretch(sorter, pile, wanted, err) < 0)
            return -1;
    return 0;
}

int jk_sorter_next(struct jk_sorter *sorter, struct jk_batch *batch, struct jk_error *err)
{
    *batch = (struct jk_batch){ sorter->blocks, 0, JK_LATEST, JK_NO_SOURCE };
    for (size_t i = 0; i < sorter->pile_count; i++) {
        struct pile *pile = &sorter->piles[i];

        if (top_up(sorter, pile, err) < 0)
            return -1;
        if (pile->left)
            batch->frontier_ns =
                JK_MIN(batch->frontier_ns, pile->ahead.time_ns[pile->ahead.count - 1]);
    }
    for (size_t i = 0; i < sorter->pile_count; i++) {
        struct pile *pile = &sorter->piles[i];

        /* One reading past the frontier, so that the device's curve is known up to it. */
        while (pile->delivered < pile->ahead.count && pile->delivered_ns <= batch->frontier_ns)
            pile->delivered_ns = pile->ahead.time_ns[pile->delivered++];
        if (!pile->delivered)
            continue;

        struct jk_block *block = &sorter->blocks[batch->count++];

        *block = jk_columns_block(&pile->ahead, i);
        block->count = pile->delivered;
        block->last = !pile->left && pile->delivered == pile->ahead.count;
        sorter->total_delivered += block->count;
    }
    return batch->count > 0;
}

double jk_sorter_progress(const struct jk_sorter *sorter)
{
    return sorter->total ? (double)sorter->total_delivered / (double)sorter->total : 1;
}
