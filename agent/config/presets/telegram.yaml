credentials:
  telegram-token:
    source: store:telegram-token
    hosts: [api.telegram.org]
    in: ['path:/bot{}/', 'path:/file/bot{}/']

http_proxy:
  routes:
    - host: api.telegram.org
      deny:
        # A webhook would go on sending the bot's messages away after a revoke.
        - /**/setWebhook**
        - /**/logOut**
        - /**BotToken**
        # With no method in the path, the server takes one from the body.
        - /*/
        - /*/test/**
      allow:
        - GET /file/**
        - /*/getMe
        - /*/getUpdates
        - /*/getFile
        - /*/getChat
        - /*/getChatAdministrators
        - /*/getChatMember
        - /*/getChatMemberCount
        - /*/getMyCommands
        - /*/getUserProfilePhotos
        - /*/getStickerSet
        - /*/deleteWebhook
        - /*/setMyCommands
        - /*/deleteMyCommands
        - /*/sendMessage
        - /*/sendMessageDraft
        - /*/sendPhoto
        - /*/sendAudio
        - /*/sendDocument
        - /*/sendVideo
        - /*/sendAnimation
        - /*/sendVoice
        - /*/sendVideoNote
        - /*/sendMediaGroup
        - /*/sendLocation
        - /*/sendPoll
        - /*/sendSticker
        - /*/sendChatAction
        - /*/editMessageText
        - /*/editMessageCaption
        - /*/editMessageMedia
        - /*/editMessageReplyMarkup
        - /*/deleteMessage
        - /*/setMessageReaction
        - /*/answerCallbackQuery
        - /*/answerInlineQuery
      otherwise: ask

profiles:
  default:
    routes: [api.telegram.org]
    env: {TELEGRAM_BOT_TOKEN: telegram-token}
