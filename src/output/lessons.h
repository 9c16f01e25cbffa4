/* A model that has just been learned, and how well it fits. */
#pragma once

#include "models/training.h"
#include "output/sink.h"

void json_write_lesson(struct sink *sink, const struct lesson *lesson);
void text_write_lesson(struct sink *sink, const struct lesson *lesson);
