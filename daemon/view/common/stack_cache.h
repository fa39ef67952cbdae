/* What the views that visit rows, rather than build a profile, need to know of a row's stack.
 * It lives while one answer is read. Look-ups cannot fail: ask stack_cache_status() after the last.
 */
#pragma once

#include "view/common/quality.h"
#include "view/common/stack_text.h"

struct stack_cache;

struct stack_cache *stack_cache_new(struct store_reader *reader, const struct selection *selection);
void stack_cache_free(struct stack_cache *cache);
typedef struct stack_cache StackCache;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackCache, stack_cache_free)

/* Whether `match` and `drop` keep this thread's stack, as they would in a profile. */
bool stack_cache_selects(struct stack_cache *cache, const struct stored_thread *thread,
                         uint64_t stack);

bool stack_cache_ends_in_kernel(struct stack_cache *cache, uint64_t stack);

/* Counts `weight` of this stack towards the shares that stack_cache_report_quality() gives. */
void stack_cache_weigh(struct stack_cache *cache, uint64_t stack, double weight);

/* Sets the shares of flawed stacks. The sampling error is only that of stacks that were not kept.
 */
void stack_cache_report_quality(const struct stack_cache *cache, struct stack_shares *quality);

/* The text of the frames that are not hidden, outermost first. The reference is the cache's. */
struct stack_text *stack_cache_text(struct stack_cache *cache, uint64_t stack);

/* The first failure of a look-up, or 0. */
int stack_cache_status(const struct stack_cache *cache, struct error *error);
