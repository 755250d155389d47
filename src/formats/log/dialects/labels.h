/* Which device a Prometheus series is of, going by its labels. */
#pragma once

#include "formats/log/translation.h"

#define JK_MOST_LABELS 256

/* Adds a label to an object of them, within the limit. */
int jk_labels_add(json_t *labels, const char *name, struct jk_span value, struct jk_error *err);
/* Returns a new reference to the series' description. */
json_t *jk_labels_describe(struct jk_translation *translation, const json_t *labels,
                           struct jk_error *err);
void jk_labels_add_point(struct jk_translation *translation, const json_t *description,
                         struct jk_span time, struct jk_span value);
