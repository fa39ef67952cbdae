/* The former names of frame_text.h, which daemon/view still uses. */
#pragma once

#include "profile/frame_text.h"

#define frame_label frame_text
#define LABEL_SUFFIX FRAME_TEXT_SUFFIX
#define LABEL_TIER FRAME_TEXT_TIER
#define LABEL_LINE FRAME_TEXT_LINE
