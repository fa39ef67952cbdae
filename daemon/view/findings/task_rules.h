/* The rules on tasks and event loops. */
#pragma once

#include "view/findings/inquiry.h"

finding_rule task_rules_find_leaks;
finding_rule task_rules_find_locks;
finding_rule task_rules_find_held_loops;
