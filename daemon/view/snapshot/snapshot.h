/* The `snapshot` view: the selection as a store of its own. It is a file, with nothing to merge. */
#pragma once

#include "view/common/answer.h"

extern const struct view snapshot_view;
