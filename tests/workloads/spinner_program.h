/* `PROGRAM MILLISECONDS [NEXT…]` spins in SPINNER, and then becomes the program NEXT. */
#pragma once

#include <unistd.h>

#include "spinner.h"

KEPT_APART void SPINNER(long milliseconds)
{
    volatile char frame[FRAME_BYTES];

    frame[0] = 0;
    spinner_burn(milliseconds + frame[0]);
}

int main(int argc, char **argv)
{
    SPINNER(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
    return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
