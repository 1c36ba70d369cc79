#include "ocolos-loop/run/command.h"
