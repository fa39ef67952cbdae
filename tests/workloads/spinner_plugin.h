/* A library whose plugin_run() spins in SPINNER. */
#pragma once

#include "spinner.h"

static KEPT_APART void SPINNER(long milliseconds)
{
    volatile char frame[FRAME_BYTES];

    frame[0] = 0;
    spinner_burn(milliseconds + frame[0]);
}

void plugin_run(long milliseconds)
{
    SPINNER(milliseconds);
}
