/* Which GPUs a job started from here can use, as the vendors' runtimes would decide. */
#pragma once

#include "sensors/sensor.h"

/* Sets shares[i] to the part of sensor i that is the job's: 0, 1, or a part for slices and dies.
 * `choice` is the user's list, "all" or "none"; with NULL the environment decides. Fails only for
 * a choice that names no GPU. */
int jk_visible_shares(struct jk_sensor *const *sensors, size_t count, const char *choice,
                      double *shares, json_t *warnings, struct jk_error *err);
