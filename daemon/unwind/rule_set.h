/* Numbers distinct unwind rules in the order of their first use. Number 0 is UNWIND_NONE. */
#pragma once

#include <stddef.h>

#include "bpf/walk/rows.h"

struct rule_set;

struct rule_set *rule_set_new(size_t capacity);
void rule_set_free(struct rule_set *set);

/* Returns the rule's number, or -ENOSPC. */
int rule_set_add(struct rule_set *set, const struct unwind_rule *rule);

size_t rule_set_count(const struct rule_set *set);

/* Returns the rules by number, for g_free(). */
struct unwind_rule *rule_set_list(const struct rule_set *set);
