/* The smallest size that a store can be limited to. */
#pragma once

#define STORE_MIN_BYTES (4 << 20)
