/* What went on around a job: sensors that failed, and who else used its GPUs. */
#pragma once

#include "study/meter.h"
#include "study/sharing.h"

struct jk_watch;

/* `job->pid` is 0 when there is no job, and so nobody to share with. Call it just after the
 * meter has begun. */
struct jk_watch *jk_watch_new(struct jk_meter *meter, const struct jk_job_identity *job,
                              struct jk_error *err);
void jk_watch_free(struct jk_watch *watch);

/* After each collection. Marks shared devices, and returns whether it found a new one. */
bool jk_watch_update(struct jk_watch *watch);
/* Adds a warning for each thing that it has seen. */
void jk_watch_report(const struct jk_watch *watch, json_t *warnings);
/* Adds a warning for each piece of hardware that is there but cannot be read. */
void jk_warn_of_unreadable(struct jk_inventory *inventory, json_t *warnings);
