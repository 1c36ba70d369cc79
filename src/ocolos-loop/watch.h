#include "ocolos-loop/run/watch.h"
