/* Parses a piece of a regular table without any of the reader's state, so that pieces can be parsed
 * side by side. A piece with anything unusual in it is declined, and left to the general reader.
 * That reader also gets each device's first row, so it alone deals with new devices and clocks. */
#pragma once

#include "formats/log/layout.h"
#include "formats/log/separators.h"
#include "trace/columns.h"

enum {
    JK_CHUNK_BYTES = 256 << 10,
    JK_CHUNK_OVERHANG = 16 << 10, /* for the end of its last line */
    JK_CHUNK_DEVICES = 256,
};

/* A longer step may be a change of the clock. */
#define JK_CHUNK_LONGEST_STEP_NS ((uint64_t)JK_HOUR / 4)

/* What every chunk of a file is parsed by. */
struct jk_chunk_plan {
    const struct jk_layout *layout;
    char delimiter;
    const double *ceilings_w; /* by measure */
    jk_separator_finder *find_separators;
    bool by_shapes;
    int fd;
};

struct jk_chunk_series {
    struct jk_columns columns;
    uint64_t missing, zeros;
};

struct jk_chunk_device {
    size_t row;                     /* its first, from 0 */
    size_t text_start, text_length; /* of that row, in first_rows */
    int64_t first_ns, latest_ns;
    /* Only while parsing. */
    struct jk_span keys[JK_KEY_COUNT];
    uint64_t short_key;
    struct jk_chunk_device *successor; /* whose row came next the last time; or NULL */
    struct jk_columns *columns;        /* of its first measure */
};

/* Starts zeroed, and can be used again. */
struct jk_chunk {
    bool regular;
    int64_t start, end; /* the offsets of its whole lines */
    size_t rows;
    struct jk_chunk_device devices[JK_CHUNK_DEVICES];
    size_t device_count;
    struct jk_text first_rows;
    struct jk_chunk_series *series; /* each device's measures, without its first row */
    size_t series_capacity;
};

enum { JK_LONGEST_SHAPE = 128, JK_SHAPE_SLOT_BITS = 12 };

/* See shapes.h. A row fits when each byte exceeds `least` by at most `range`. */
struct jk_row_shape {
    uint8_t least[JK_LONGEST_SHAPE], range[JK_LONGEST_SHAPE];
    uint8_t time_shuffle[16], power_shuffle[16];
    ptrdiff_t time_at, power_at, key_at;
    size_t length;
    int64_t base_ns, tick_ns;
    uint32_t tick_limit;
    double last_digit_w;
    uint64_t key_mask, key_end;
    uint64_t digit_bits[2];
};

/* Starts zeroed; known[0] stays so, and its tick_limit stops any row that fits it. */
struct jk_shapes {
    struct jk_row_shape known[256];
    size_t count;
    uint8_t slots[1 << JK_SHAPE_SLOT_BITS];
    uint64_t salt;
    bool has_long_rows;
};

/* A thread's working memory. Starts zeroed. Vectors are loaded from a little outside the text. */
struct jk_chunk_scratch {
    struct jk_shapes shapes;
    char text[JK_LONGEST_SHAPE + JK_CHUNK_BYTES + JK_CHUNK_OVERHANG + JK_LONGEST_SHAPE];
    uint32_t places[1 + JK_CHUNK_BYTES + JK_CHUNK_OVERHANG + JK_SEPARATOR_SLACK];
};

bool jk_chunks_suit(const struct jk_layout *layout, const struct jk_rows *rows);
/* Parses the lines that start in the JK_CHUNK_BYTES from `offset`, which is above 0. */
void jk_chunk_parse(struct jk_chunk *chunk, const struct jk_chunk_plan *plan, int64_t offset,
                    struct jk_chunk_scratch *scratch);
void jk_chunk_free(struct jk_chunk *chunk);
