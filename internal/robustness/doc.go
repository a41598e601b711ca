// Package robustness has only tests. They run the built command as a user would,
// on Linux, and show that it stays sound when all around it does not.
package robustness
