#include "base/loader.h"

#include <dlfcn.h>
#include <string.h>

static int load(const char *soname, const struct jk_symbol *symbols, size_t count, void *table,
                struct jk_error *err)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);

    if (!library)
        return jk_fail(err, JK_UNAVAILABLE, "%s", dlerror());
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);

        if (function)
            memcpy((char *)table + symbols[i].offset, &function, sizeof(function));
        else if (symbols[i].required)
            return jk_fail(err, JK_UNAVAILABLE, "%s is too old: it lacks %s", soname,
                           symbols[i].name);
    }
    return 0;
}

int jk_library_load(const char *soname, const struct jk_symbol *symbols, size_t count, void *table,
                    struct jk_error *err)
{
    int result = load(soname, symbols, count, table, err);

    /* glibc frees its last message only once it has none to give, or as the thread ends, which a
     * leak checker may not wait for. */
    while (dlerror())
        continue;
    return result;
}
