/* The loaded BPF object, for the files in this folder. */
#pragma once

#include "kernel/skeletons.h"
#include "shared/messages.h"
#include "shared/processes.h"

#include "tracer.skel.h"
