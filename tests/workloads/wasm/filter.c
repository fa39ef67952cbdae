/* Built for WebAssembly: three quarters of its own time are in blur(), and it calls back into
 * JavaScript. */
void progress(void);
void transcode(void);

static volatile unsigned pixel;

__attribute__((noinline)) static void blur(int rows)
{
    for (int i = 0; i < 3 * rows; i++)
        pixel = pixel * 3 + i;
}

__attribute__((noinline)) static void sharpen(int rows)
{
    for (int i = 0; i < rows; i++)
        pixel = pixel * 5 + i;
}

void transcode(void)
{
    int rows = 100000 + (int)(pixel >> 16);

    blur(rows);
    sharpen(rows);
    progress();
    pixel++;
}
