#include "base/memory.h"

#include <string.h>

void *jk_alloc(size_t size, struct jk_error *err)
{
    void *memory = calloc(1, size ? size : 1);

    if (!memory)
        (void)jk_fail_memory(err);
    return memory;
}

int jk_grow(void *array_address, size_t *capacity, size_t needed, size_t item_size,
            struct jk_error *err)
{
    size_t grown = JK_MAX(needed, *capacity + *capacity / 2 + 4);
    char *array;

    memcpy(&array, array_address, sizeof(array));
    if (grown > SIZE_MAX / item_size || !(array = realloc(array, grown * item_size)))
        return jk_fail_memory(err);
    memset(array + *capacity * item_size, 0, (grown - *capacity) * item_size);
    memcpy(array_address, &array, sizeof(array));
    *capacity = grown;
    return 0;
}
