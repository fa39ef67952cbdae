/* Storms: many short processes that one parent keeps starting, with those that they start. */
#pragma once

#include "view/findings/inquiry.h"

struct storm;
struct storms;

struct storms *storms_new(const struct processes *processes);
void storms_free(struct storms *storms);
typedef struct storms Storms;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Storms, storms_free)

/* The storm that the process is a part of, or NULL. */
const struct storm *storms_find(const struct storms *storms, const struct stored_process *process);

struct finding *storms_report(const struct inquiry *inquiry, const struct storm *storm);
