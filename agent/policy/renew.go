package policy

// Renew gets one of the permit's secrets a new value, because a server has refused the one that it has.
// It reports whether the value has changed.
func (p *Permit) Renew(credential string) (bool, error) {
	refused, held := p.Secrets[credential]
	if !held {
		return false, nil
	}
	value, err := p.policy.secrets.Renew(p.Context(), credential, p.View().Source(credential), refused)
	if err != nil {
		return false, err
	}
	p.Secrets[credential] = value
	return value != refused, nil
}
