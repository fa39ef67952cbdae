/* How the columns `kind`, `state` and `purpose` spell what a store keeps as numbers. */
#pragma once

#include "profile/kind.h"

#define FLEET_KIND_HOLD "hold"
#define FLEET_KIND_DELAY "delay"
/* The state of a delay behind another thread of the same service. */
#define FLEET_STATE_OWN "own"

/* That of the schema, which each row carries. */
enum {
    FLEET_VERSION = 2
};

/* The word for a wait's state, an allocation's accuracy or a level's source, as `kind` has it. It
 * is empty for 0, and NULL past the last. */
const char *fleet_state_word(enum sample_kind kind, unsigned state);
const char *fleet_reason_word(enum sample_kind kind, unsigned reason);
const char *fleet_purpose_word(enum sample_kind kind, unsigned purpose);

/* The number that `spell` gives this word for, or else 0. */
unsigned fleet_word_number(const char *(*spell)(enum sample_kind, unsigned), enum sample_kind kind,
                           const char *word);
