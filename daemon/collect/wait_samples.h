/* Stores sampled waits, the stacks of threads that are still waiting, and their wakers. */
#pragma once

#include "collect/samples.h"

void wait_samples_store_ended(const struct samples *samples, const struct sample *sample);
void wait_samples_store_waiting(const struct samples *samples, const struct sample *sample);
void wait_samples_store_waker(const struct samples *samples, const struct resolved_stack *resolved,
                              struct store_stack stack);
