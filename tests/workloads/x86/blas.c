/* Multiplies matrices for ever, with whichever of its kernels OpenBLAS is told to use. */
enum {
    SIDE = 400,
    ROW_MAJOR = 101,
    AS_IT_IS = 111
};

void cblas_dgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, double alpha,
                 const double *a, int a_stride, const double *b, int b_stride, double beta,
                 double *c, int c_stride);

int main(void)
{
    static double factor[SIDE * SIDE];
    static double product[SIDE * SIDE];

    for (;;)
        cblas_dgemm(ROW_MAJOR, AS_IT_IS, AS_IT_IS, SIDE, SIDE, SIDE, 1, factor, SIDE, factor, SIDE,
                    0, product, SIDE);
}
