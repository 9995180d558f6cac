package storage

// Holder lets a public type carry a Store without exporting it. The type embeds
// Holder under an unexported alias; only this module can call Of and Hold.
type Holder struct{ store Store }

func (h *Holder) storeHolder() *Holder { return h }

type holding interface{ storeHolder() *Holder }

// Of returns the store that h carries, or nil.
func Of(h holding) Store { return h.storeHolder().store }

// Hold makes h carry store.
func Hold(h holding, store Store) { h.storeHolder().store = store }
