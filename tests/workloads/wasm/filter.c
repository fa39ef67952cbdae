/* Built for WebAssembly: three quarters of its own time are in blur(), and it calls back into
 * JavaScript. */
void progress(void);
void transcode(void);

static volatile unsigned pixel;

/* A chain in a register keeps its pace. One through memory varies with the code around it. */
static inline __attribute__((always_inline)) void mix(int rows)
{
    unsigned value = pixel;

    for (int i = 0; i < rows; i++)
        value = value * value + i;
    pixel = value;
}

__attribute__((noinline)) static void blur(int rows)
{
    mix(3 * rows);
}

__attribute__((noinline)) static void sharpen(int rows)
{
    mix(rows);
}

void transcode(void)
{
    int rows = 100000 + (int)(pixel >> 16);

    blur(rows);
    sharpen(rows);
    progress();
    pixel++;
}
