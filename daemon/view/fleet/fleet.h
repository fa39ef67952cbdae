/* The views that only a fleet has: `services`, and the `peers` within one. */
#pragma once

#include "view/common/answer.h"

extern const struct view services_view;
extern const struct view peers_view;
