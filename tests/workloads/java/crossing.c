/* The native half of Crossing.java. JNI's table of functions is indexed by hand, as its
 * specification numbers it, so that this needs no JDK's headers. */
enum {
    GET_STATIC_METHOD_ID = 113,
    CALL_STATIC_VOID_METHOD = 141
};

typedef void *const *const *environment;
typedef void *find_method_fn(environment, void *, const char *, const char *);
typedef void call_method_fn(environment, void *, void *, ...);

__attribute__((noinline)) static void call_back_from_c(environment jni, void *class)
{
    void *method =
        ((find_method_fn *)(*jni)[GET_STATIC_METHOD_ID])(jni, class, "calledBack", "()V");

    ((call_method_fn *)(*jni)[CALL_STATIC_VOID_METHOD])(jni, class, method);
}

void Java_Crossing_enterNative(environment jni, void *class)
{
    call_back_from_c(jni, class);
}
