/* One of two libraries of the same size, with different names and frame sizes. */
/* flags: -shared -fPIC */
#define SPINNER plugin_spin_a
#define FRAME_BYTES 200
#include "spinner_plugin.h"
