/* Spends its time inside the C library, and in a callback from it, in two threads for ever. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "spinner.h"

enum {
    WORD_COUNT = 500,
    WORD_BYTES = 48
};

static KEPT_APART int compare_words(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right) < 0 ? -1 : 1;
}

static KEPT_APART void *churn(void *unused)
{
    char *words[WORD_COUNT];

    for (long round = 1; getppid() >= 0; round++) {
        for (int i = 0; i < WORD_COUNT; i++) {
            words[i] = calloc(1, WORD_BYTES + (size_t)i);
            (void)snprintf(words[i], WORD_BYTES, "%.3f %lx", 1.0 / (i + 1), round * i);
            round += strtod(words[i], NULL) < 0;
        }
        qsort(words, WORD_COUNT, sizeof(*words), compare_words);
        for (int i = 0; i < WORD_COUNT; i++)
            free(words[i]);
    }
    return NULL;
}

int main(void)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, churn, NULL) || churn(NULL);
}
