// NODE_OPTIONS=--require names this file. It starts no agent yet.
'use strict';
