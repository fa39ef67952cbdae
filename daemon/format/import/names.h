/* Makes frames of the names that other tools print, and of pilotlight's own frame text. */
#pragma once

#include "profile/profile.h"

/* Interns a frame whose fields are known, and gives it its category. A suffix such as _[k] on the
 * name sets its kind. */
uint32_t names_intern_function(struct profile *profile, struct frame frame);

/* Interns a frame of folded text. frame_text() gives the same text back. */
uint32_t names_intern_text(struct profile *profile, const char *text);

/* The name of a frame without a symbol, such as `libfoo.so+0x1a20`, for g_free(). */
char *names_unnamed(const char *module, uint64_t offset);

/* For tables of names, on which it is quicker than g_str_hash() and collides less. */
guint names_hash(gconstpointer name);

/* Remembers the frames of symbols that a tracer prints again and again. */
struct symbol_cache;

struct symbol_cache *symbol_cache_new(struct profile *profile);
void symbol_cache_free(struct symbol_cache *cache);
typedef struct symbol_cache SymbolCache;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SymbolCache, symbol_cache_free)

/* Appends the frames for a symbol to `frames`, an array of uint32_t, innermost first: a JVM's
 * symbol may hold a chain of inlined methods. Offsets and parameters go, and mangled names are
 * demangled. `hints` has the kind, flags and module. */
void symbol_cache_append(struct symbol_cache *cache, const char *symbol, struct frame hints,
                         GArray *frames);
