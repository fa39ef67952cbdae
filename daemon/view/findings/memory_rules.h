/* The findings on memory. */
#pragma once

#include "view/findings/inquiry.h"

finding_rule memory_rules_find_oom_kills;
finding_rule memory_rules_find_leaks;
