/* A summary's doubts, in words. */
#pragma once

#include "trace/summary.h"

/* Adds one warning for each kind of doubt, naming the counted devices that it concerns. */
void jk_explain_doubts(struct jk_summary *summary);
