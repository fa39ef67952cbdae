/* One of two programs with the same addresses, and different names and frame sizes. */
/* flags: -no-pie */
#define SPINNER spin_in_b
#define FRAME_BYTES 600
#include "spinner_program.h"
