/* Which sensors a job is charged for: its own GPUs, and one meter of each other thing. */
#pragma once

#include "sensors/sensor.h"

struct jk_charge_options {
    const char *gpus;    /* see jk_visible_shares() */
    unsigned boundaries; /* see jk_devices_count() */
};

/* Fills devices[i] from sensor i, with its share and whether it counts. */
int jk_charge(struct jk_sensor *const *sensors, size_t count,
              const struct jk_charge_options *options, struct jk_device *devices, json_t *warnings,
              struct jk_error *err);

/* The reason that is set on a GPU of another job. */
extern const char jk_not_this_jobs[];
