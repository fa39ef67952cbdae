/* What answers are read from: a store, or a fleet that stands in for one. */
#pragma once

#include "store/read/reader.h"

struct answer_source {
    struct store_reader *reader;
};
