/* Makes the aggregates that a supply lacks, and puts them into the cache. */
#pragma once

#include "engine/analysis/supply.h"

/* In one scan, unless that fails. A job that fails alone is given up if all its derivations are
 * optional. */
bool make_wanted(struct supply *supply, struct error *error);
