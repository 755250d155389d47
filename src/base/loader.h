/* Libraries that are loaded on first use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Names a function pointer, at `offset` in the caller's table. */
struct jk_symbol {
    const char *name;
    size_t offset;
    bool required;
};

/* Fills `table`. An optional symbol that is missing leaves its entry as it was, so a later row
 * may name a newer function for the same entry. The library stays loaded, since a thread may be
 * stuck inside it. */
int jk_library_load(const char *soname, const struct jk_symbol *symbols, size_t count, void *table,
                    struct jk_error *err);
