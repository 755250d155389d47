/* Attributes under /sys, or under a copy of it. */
#pragma once

#include "base/file.h"
#include "sensors/sensor.h"

/* Returned by value, to be used within one expression or copied. */
struct jk_path {
    char text[1024];
};

struct jk_path jk_path_of(const char *format, ...) JK_PRINTF(1);

/* The file is opened each time, so that a reloaded driver is found again. These three leave the
 * reason for a failure in errno. */
int64_t jk_sysfs_bytes(const char *folder, const char *name, void *out, size_t size);
/* Trimmed; "" when it cannot be read. */
struct jk_path jk_sysfs_text(const char *folder, const char *name);
/* The number at its start; NaN when there is none. */
double jk_sysfs_number(const char *folder, const char *name);

bool jk_sysfs_has(const char *folder, const char *name);
/* Empty when the folder is missing. */
struct jk_listing jk_sysfs_list(const char *folder);
/* Fails with the reason in errno. */
int jk_sysfs_failed(const char *name, struct jk_error *err);

/* The number after `prefix` in a name such as "card12", if that is all of the name. */
bool jk_numbered(const char *name, const char *prefix, unsigned *number);
