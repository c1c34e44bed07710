package daemon

// controlHandlers is what the control socket serves.
func controlHandlers() handlers {
	return handlers{
		on((*daemon).open),
		on((*daemon).resume),
		on((*daemon).finish),
		on((*daemon).list),
		on((*daemon).revoke),
		on((*daemon).extend),
		on((*daemon).untaint),
		on((*daemon).allow),
		on((*daemon).explain),

		on((*daemon).listApprovals),
		on((*daemon).answerApproval),
		on((*daemon).attend),
		on((*daemon).listGrants),
		on((*daemon).withdraw),

		on((*daemon).lockSecrets),
		on((*daemon).unlockSecrets),
		on((*daemon).storeChanged),

		on((*daemon).reloadNow),
		on((*daemon).status),
		on((*daemon).diagnose),
		on((*daemon).shutDown),
	}
}

// sessionHandlers is what a session's socket serves.
func sessionHandlers() handlers {
	return handlers{
		on((*daemon).open),
		on((*daemon).resume),
		on((*daemon).whoami),
		on((*daemon).why),
		on((*daemon).runTool),
		on((*daemon).hook),
		on((*daemon).unread),
		on((*daemon).hostEvent),
		on((*daemon).hostAnswer),
		on((*daemon).startHost),
	}
}
