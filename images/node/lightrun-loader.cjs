// NODE_OPTIONS=--require names this file, so every Node.js process in the container runs it first.
// It decides whether the process gets Lightrun's agent. Keep to syntax that a very old Node.js can parse.
'use strict';

var fs = require('fs');
var path = require('path');

var OLDEST_NODE = 16;
// Loading the agent takes most of a CPU second. An exec probe has one second by default, and never pays that.
var DELAY_MS = 1000;
var PACKAGE_MANAGER = /^(npm|npx|pnpm|pnpx|yarn|yarnpkg|corepack)(-cli|-\d[\w.-]*)?(\.[cm]?js)?$/;
var EVAL_FLAG = /^(-e|-p|-pe|--eval|--print)(=|$)/;

function say(message) {
  try {
    // Not through process.stderr, where a closed pipe would become the application's error.
    fs.writeSync(2, 'kubegraft: ' + message.split('\n')[0] + '\n');
  } catch (error) {
    // There is nowhere left to report it.
  }
}

function leaveOut(reason) {
  say('the Lightrun agent is left out: ' + reason);
}

function isApplication() {
  var script = process.argv[1];
  var evaluates = process.execArgv.some(function (flag) {
    return EVAL_FLAG.test(flag);
  });
  return Boolean(script) && script !== '-' && !evaluates && !PACKAGE_MANAGER.test(path.basename(script));
}

function obstacle() {
  if (parseInt(process.versions.node, 10) < OLDEST_NODE) {
    return 'it needs Node.js ' + OLDEST_NODE + ' or later, and this is ' + process.version;
  }
  if (process.permission) return "Node.js's permission model forbids a debugger";
  if (!process.features.inspector) return 'this Node.js was built without the inspector';
  if (/^(1|true)$/i.test(process.env.DISABLE_LIGHTRUN_AGENT)) return 'DISABLE_LIGHTRUN_AGENT is set';
  return null;
}

function isMainThread() {
  return parseInt(process.versions.node, 10) < 12 || require('worker_threads').isMainThread;
}

function schedule() {
  var reason = obstacle();
  if (reason) return leaveOut(reason);
  // Required now, before the application can hook `require` or replace the timers.
  var start = require('./start.cjs');
  var launch = { script: process.argv[1], cwd: process.cwd() };
  setTimeout(function () {
    start(launch, say).catch(function (error) {
      leaveOut(error.message);
    });
  }, DELAY_MS).unref();
}

try {
  if (isApplication() && isMainThread()) schedule();
} catch (error) {
  leaveOut(error.message);
}
